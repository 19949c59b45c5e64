"""The hook that keeps the file tools of a worktree's worker out of the main checkout."""

import json
import sys

from bridge.model.tool_calls import Call
from bridge.rules.main_checkout import MainCheckout


def main() -> None:
    checkout, call = MainCheckout(*json.loads(sys.argv[-1])), json.load(sys.stdin.buffer)
    if checkout.forbids_call(Call(call["tool_name"], call["tool_input"]), call["cwd"]):
        reason = f"That file is in the main checkout. Edit your own copy, in {checkout.worktree}"
        answer = {"permissionDecision": "deny", "permissionDecisionReason": reason}
        print(json.dumps({"hookSpecificOutput": {"hookEventName": "PreToolUse", **answer}}))
