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
_STUCK_S = 75


def main() -> None:
    bootstrap.enter_venv()

    from benchmarks.rig import open_rig

    with open_rig(rounds=0) as rig:
        set_the_scene(rig)
        shown = on_terminal(rig, "status") + "\n" + on_terminal(rig, "why", "tester")
    # The rest is the command line and the paths of this run.
    draw(re.split(r"\n.*Command line", shown)[0].rstrip())


def set_the_scene(rig: "Rig") -> None:
    """Workers that are near their limits, failed, stuck in a tool, asking, and at work."""
    from benchmarks.rig import until
    from bridge.testing import Reply

    rig.api.script = lambda request: Reply(cache_creation_input_tokens=62_000)
    for _ in range(5):
        rig.bridge("ask", "critic", "Review it", "--effort", "high")
    rig.bridge("ask", "producer", "Plan it")
    rig.bridge("ask", "tester", "Look around", "--", "--allowedTools", "Bash")
    rig.bridge("ask", "builder", "Look around", "--approvals")
    rig.api.queue(Reply("The model is not available", status=404))
    rig.bridge("spawn", "scout", "Read it")
    until(lambda: "failed" in rig.bridge("status", "scout"))
    (rig.project() / "test.sh").write_text("sleep 600\n")
    for name, reply, seconds in (
        ("tester", Reply.bash("sh test.sh"), _STUCK_S),
        ("builder", Reply.bash("npm install left-pad"), 8),
        ("producer", Reply(hold=threading.Event()), 12),
    ):
        asked = len(rig.api.requests)
        rig.api.queue(reply)
        rig.bridge("resume", name, "Go on")
        until(lambda: rig.api.requests[asked:])  # noqa: B023 - called at once
        time.sleep(seconds)


def on_terminal(rig: "Rig", *args: str) -> str:
    from benchmarks.rig import PROGRAM

    ours, theirs = pty.openpty()
    env = rig.env | {"TERM": "xterm-256color", "COLUMNS": str(_COLUMNS)}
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
