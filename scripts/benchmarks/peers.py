"""One resumed turn through the bridge, and through each of its peers."""

import json
import shlex
import shutil
import statistics
import subprocess
import sys
from collections.abc import Callable, Iterator
from contextlib import contextmanager
from pathlib import Path

from benchmarks.rig import NEVER_RECYCLE, Rig, Row, millis, ratio_row, until

BARE, OURS, BY_HAND, SDK = "A bare resume", "`resume --wait`", "By hand", "`claude-agent-sdk`"
_ANSWER = "ok"
_SDK_CALL = """
import asyncio, sys
from claude_agent_sdk import ClaudeAgentOptions, query

async def main():
    async for message in query(prompt="again", options=ClaudeAgentOptions(resume=sys.argv[1])):
        last = message
    print(last.result)

asyncio.run(main())
"""


def turn(rig: Rig) -> Iterator[Row]:
    bare, by_hand, sdk_session = _resume_line(rig), _resume_line(rig), _new_session(rig)
    rig.bridge("ask", "critic", "first", *NEVER_RECYCLE)
    contenders: dict[str, Callable[[], str]] = {
        BARE: lambda: rig.run(*bare),
        OURS: lambda: rig.bridge("resume", "critic", "again", "--wait"),
        BY_HAND: lambda: _by_hand(rig, by_hand),
        SDK: lambda: rig.run(sys.executable, "-c", _SDK_CALL, sdk_session),
    }
    with _pueue(rig) as queued:
        times = rig.race(contenders | queued, between=rig.come_to_rest)
    expected = len(times) * (rig.rounds + 3)
    assert len(rig.api.requests) == expected, "every contender must really have taken its turns"

    yield Row(BARE, millis(times[BARE]))
    yield ratio_row(f"{OURS}, over a bare resume", times[OURS], times[BARE], 1.5)
    yield ratio_row("By hand: launch, poll every 50 ms, read", times[BY_HAND], times[BARE])
    for name in (SDK, *queued):
        slower = statistics.median(times[name]) > statistics.median(times[OURS])
        yield ratio_row(name, times[name], times[BARE])._replace(
            target="slower than ours", met=slower
        )
    if not queued:
        yield Row("pueue", "not measured: it is not on PATH")

    ours, theirs = (len(contenders[name]().encode()) - len(_ANSWER) for name in (OURS, BY_HAND))
    measured = f"1 call, {ours} bytes (by hand: 3 calls, {theirs:,} bytes)"
    yield Row("Read beyond the answer, per turn", measured, "1 call, 200 bytes", ours <= 200)


def _claude(rig: Rig) -> list[str]:
    return [rig.env["PHANES_BRIDGE_CLAUDE"], "-p", "--output-format", "json", "--effort", "medium"]


def _new_session(rig: Rig) -> str:
    return str(json.loads(rig.run(*_claude(rig), "first"))["session_id"])


def _resume_line(rig: Rig) -> list[str]:
    """Each contender has a session of its own, so that all grow alike."""
    return [*_claude(rig), "--resume", _new_session(rig), "again"]


def _by_hand(rig: Rig, line: list[str]) -> str:
    """Three shell calls, and all that they print."""
    calls = [
        f"rm -f ended; ({shlex.join(line)} > out.json; touch ended) > /dev/null 2>&1 & echo $!",
        "until test -e ended; do sleep 0.05; done; echo ended",
        "cat out.json",
    ]
    return "".join(rig.run("sh", "-c", call) for call in calls)


@contextmanager
def _pueue(rig: Rig) -> Iterator[dict[str, Callable[[], str]]]:
    """Its two contenders, with a daemon of their own; none if it is not installed."""
    client, daemon = shutil.which("pueue"), shutil.which("pueued")
    if not client or not daemon:
        yield {}
        return
    polled, waited = (f"{shlex.join(_resume_line(rig))} < /dev/null > q.json" for _ in range(2))
    ended = rig.project() / "q-ended"

    def add_and_poll() -> str:
        ended.unlink(missing_ok=True)
        rig.run(client, "add", "--", f"{polled}; touch {ended}")
        until(ended.exists)
        return Path(rig.project(), "q.json").read_text()

    def add_and_wait() -> str:
        task = rig.run(client, "add", "--print-task-id", "--", waited).strip()
        return rig.run(client, "wait", "--quiet", task)

    with subprocess.Popen([daemon], env=rig.env, stdout=subprocess.DEVNULL) as process:
        try:
            until(lambda: list(Path(rig.env["HOME"]).glob("pueue*.socket")))
            yield {"pueue, polled every 5 ms": add_and_poll, "pueue, with its `wait`": add_and_wait}
        finally:
            process.terminate()
