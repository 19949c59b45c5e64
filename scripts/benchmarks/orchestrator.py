"""What an orchestrator pays for: its calls, the bytes that it reads, and its workers' prompts."""

import json
import re
import shlex
import threading
from collections.abc import Iterator

from benchmarks.rig import PROGRAM, Rig, Row
from bridge.model.errors import Exit
from bridge.testing import Reply, Request
from bridge.util.formatting import plural

_ANSWER = "ok"
_MOST_CALLS = 100
_LONG_TURN_S, _WAIT_FOR_S, _SHELL_LIMIT_MS = 30 * 60, 280, 120_000
_SPEED_UP = 60
_FORKS = 5
_BRIEFING = "Read this before you review anything. " * 500


def calls(rig: Rig) -> Iterator[Row]:
    rig.env["CLAUDECODE"] = "1"  # as in Claude Code's shell tool
    rig.bridge("ask", "critic", "first")
    made, read = _follow_hints(rig, "ask", "critic", "again")
    yield Row("A plain turn", _cost(made, read))

    rig.api.queue(Reply.bash("touch approved"))
    made, read = _follow_hints(rig, "ask", "tester", "first", "--approvals")
    assert (rig.project() / "approved").exists()
    yield Row("A turn with one approval", _cost(made, read))

    made, read = _long_turn(rig)
    what = f"A 30-minute turn with `--wait-for {_WAIT_FOR_S}`, run {_SPEED_UP} times as fast"
    yield Row(what, _cost(made, read))


def forks(rig: Rig) -> Iterator[Row]:
    rig.bridge("ask", "lead", _BRIEFING)
    for number in range(_FORKS):
        rig.bridge("spawn", f"fork{number}", f"Review part {number}.", "--from", "lead")
    rig.bridge("wait")
    source, *asked = map(_as_cached, rig.api.requests)
    assert len(asked) == _FORKS
    repeated = [_shared_length(source, one) for one in asked]
    total = sum(map(len, asked))
    yield Row(
        "The share of five forks' first requests that repeats their source's prefix",
        f"{sum(repeated) / total:.1%} of {total:,} bytes; "
        f"each repeats at least {min(repeated) / len(source):.1%} of the source's request",
    )


def _long_turn(rig: Rig) -> tuple[int, int]:
    """The turn, the wait and the shell tool's usual limit are all shortened alike."""
    rig.env["BASH_DEFAULT_TIMEOUT_MS"] = str(_SHELL_LIMIT_MS // _SPEED_UP)

    def answer_late(request: Request) -> Reply:
        gate = threading.Event()
        timer = threading.Timer(_LONG_TURN_S / _SPEED_UP, gate.set)
        timer.daemon = True
        timer.start()
        return Reply(_ANSWER, hold=gate)

    rig.api.script = answer_late
    bound = f"{_WAIT_FOR_S / _SPEED_UP:.2f}"
    return _follow_hints(rig, "ask", "critic", "again", "--wait-for", bound)


def _follow_hints(rig: Rig, *args: str) -> tuple[int, int]:
    """Run a command, then the first that each `next:` line names, until the answer comes.

    Returns the number of calls, and the bytes that they printed beyond the answer.
    """
    read = 0
    for made in range(1, _MOST_CALLS):
        process = rig.start(PROGRAM, *args)
        printed = process.communicate()[0]
        read += len(printed.encode())
        if process.returncode == Exit.OK:
            assert printed.startswith(f"{_ANSWER}\n")
            return made, read - len(_ANSWER)
        hint = re.search(r"^next: run `phanes-bridge ((?:wait|approve) [^`]+)`", printed, re.M)
        if not hint:
            raise RuntimeError(f"{args} exited {process.returncode}: {printed}")
        args = tuple(shlex.split(hint[1]))
    raise RuntimeError("the hints lead to no answer")


def _cost(made: int, read: int) -> str:
    return f"{plural(made, 'call')}, {read:,} bytes beyond the answer"


def _shared_length(one: str, other: str) -> int:
    for at, (own, theirs) in enumerate(zip(one, other, strict=False)):
        if own != theirs:
            return at
    return min(len(one), len(other))


def _as_cached(request: Request) -> str:
    """Its blocks in the order of the prompt cache, less the markers that say where that ends."""
    blocks = [*request.body["tools"], *request.body["system"]]
    for message in request.body["messages"]:
        content = message["content"]
        parts = [{"type": "text", "text": content}] if isinstance(content, str) else content
        blocks += [{"role": message["role"], **part} for part in parts]
    unmarked = ({key: one[key] for key in one if key != "cache_control"} for one in blocks)
    return "".join(json.dumps(one, sort_keys=True) for one in unmarked)
