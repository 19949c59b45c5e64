"""Draw docs/why.svg from what `status` and `why` print about real workers on the scripted API."""

import os
import pty
import re
import subprocess
import threading
import time
from contextlib import suppress
from typing import TYPE_CHECKING

import bootstrap

if TYPE_CHECKING:
    from benchmarks.rig import Rig

_COLUMNS = 100
_STUCK_S = 60
_HANGING_TESTS = "echo 14 passed\necho waiting for the database on port 5432\nsleep 600\n"


def main() -> None:
    bootstrap.enter_venv()

    from benchmarks.rig import open_rig

    with open_rig(rounds=0) as rig:
        set_the_scene(rig)
        shown = on_terminal(rig, "status") + "\n" + on_terminal(rig, "why", "tester")
    draw(shown.rstrip())


def set_the_scene(rig: "Rig") -> None:
    """Twelve workers: done, failed, at the limit, unmerged, stalled, looping, asking, at work."""
    from benchmarks.rig import until
    from bridge.testing import Reply

    def start(name: str, task: str, replies: list[Reply], *options: str) -> None:
        expected = len(rig.api.requests) + len(replies)
        rig.api.queue(*replies)
        rig.bridge("spawn", name, task, *options)
        until(lambda: len(rig.api.requests) >= expected)

    def fail(names: list[str], task: str, error: Reply) -> None:
        rig.api.script = lambda request: error
        for name in names:
            rig.bridge("spawn", name, task)
            until(lambda: " failed" in rig.bridge("status", name))  # noqa: B023 - called at once

    rig.env["CLAUDE_CODE_MAX_RETRIES"] = "0"
    rig.configure(f"stall_after = {_STUCK_S}")
    (rig.project() / "test.sh").write_text(_HANGING_TESTS)
    rig.run("git", "init", "--quiet")
    shell = ("--allow", "Bash")
    start("tester", "Run the integration tests", [Reply.bash("sh test.sh")], *shell)

    rig.api.script = lambda request: Reply(cache_creation_input_tokens=62_000)
    for _ in range(5):
        rig.bridge("ask", "critic", "Review the parser", "--effort", "high")
    rig.bridge("ask", "planner", "Plan the release")
    rig.bridge("ask", "namer", "Name the release")
    rig.api.queue(Reply.bash("echo 'Use --dry-run.' > USAGE.md"))
    rig.bridge("ask", "writer", "Document --dry-run", "--worktree", *shell)
    rig.api.queue(Reply.bash("npm audit fix"))
    rig.bridge("ask", "auditor", "Audit the dependencies")
    fail(["scout"], "Find the dead code", Reply("no such model", status=404))
    limit = Reply(f"Claude AI usage limit reached|{int(time.time()) + 7200}", status=429)
    fail(["port-api", "port-cli"], "Port it to the new logger", limit)

    never = Reply(hold=threading.Event())
    start("builder", "Add the padding", [Reply.bash("npm install left-pad")], "--approvals")
    failing = Reply.bash("cat build/config.h")
    start("fixer", "Make the build pass", [*[failing] * 6, never], *shell)
    until(lambda: " stalled" in rig.bridge("status", "tester"))
    start("producer", "Write the migration", [never])


def on_terminal(rig: "Rig", *args: str) -> str:
    from benchmarks.rig import PROGRAM

    ours, theirs = pty.openpty()
    env = rig.env | {"TERM": "xterm-256color", "COLUMNS": str(_COLUMNS), "LINES": "40"}
    seen = f"$ phanes-bridge {' '.join(args)}\n".encode()
    with subprocess.Popen([PROGRAM, *args], env=env, cwd=rig.project(), stdout=theirs):
        os.close(theirs)
        with suppress(OSError):  # how Linux says that the other end is closed
            while chunk := os.read(ours, 65536):
                seen += chunk
    os.close(ours)
    return seen.decode().replace("\r\n", "\n")


def draw(ansi: str) -> None:
    from rich.console import Console
    from rich.text import Text

    console = Console(record=True, width=_COLUMNS)
    console.print(Text.from_ansi(ansi))
    svg = console.export_svg(title="", unique_id="why")
    local = re.sub(r"(?s)@font-face \{.*?\}\s*", "", svg)  # they are fetched from the web
    spaced = local.replace("<svg ", '<svg xml:space="preserve" ', 1)
    (bootstrap.ROOT / "docs" / "why.svg").write_text(spaced)


if __name__ == "__main__":
    main()
