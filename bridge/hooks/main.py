"""The entry point of every hook. `claude` ignores a silent hook, so a failure never approves."""

import sys

from bridge.claude.launch import hook_protocol
from bridge.claude.transcript import jsonlines
from bridge.hooks.approval import ask
from bridge.hooks.step import after_step
from bridge.store.ledger import Ledger
from bridge.store.project import Project
from bridge.util.values import is_too_deep


def main() -> None:
    # Counted from the end, because a worker that was launched before an upgrade passes one more.
    root, marker, purpose = sys.argv[-3:]
    question = jsonlines.parse(sys.stdin.buffer.read())
    with Ledger(Project(root)) as ledger:
        process = ledger.find_process(marker)
        if process is None or is_too_deep(question):
            return
        invocation = ledger.invocation_of(process)
        subagent = hook_protocol.subagent_in(question)
        if purpose == "ask":
            print(ask(ledger, invocation, hook_protocol.call_in(question), subagent))
        else:
            print(after_step(ledger, invocation, subagent))
