"""One resumed turn through the bridge, and through each of its peers."""

import json
import shlex
import shutil
import subprocess
import sys
from collections import Counter
from collections.abc import Callable, Iterator, Mapping
from contextlib import contextmanager
from functools import partial
from pathlib import Path
from typing import NamedTuple

from benchmarks.rig import NEVER_RECYCLE, WARM_UPS, Rig, Row, millis, ratio_row, until

BARE, OURS, BY_HAND, SDK = "A bare resume", "`resume --wait`", "By hand", "`claude-agent-sdk`"
_ANSWER = "ok"
_MISSING = "not measured: it is not on PATH"
_SDK_CALL = """
import asyncio, sys
from claude_agent_sdk import ClaudeAgentOptions, query

async def main():
    async for message in query(prompt="again", options=ClaudeAgentOptions(resume=sys.argv[1])):
        last = message
    print(last.result)

asyncio.run(main())
"""

Contender = Callable[[], str]


class Pueue(NamedTuple):
    add_and_poll: Contender
    add_and_wait: Contender


def turn(rig: Rig) -> Iterator[Row]:
    """The peers that are close to the bridge."""
    by_hand = partial(_by_hand, rig, _resume_line(rig))
    with _pueue(rig) as pueue:
        polled = {"pueue, polled every 5 ms": pueue.add_and_poll} if pueue else {}
        times = _race(rig, {BY_HAND: by_hand, **polled})
    yield Row(BARE, millis(times[BARE]))
    what = f"{OURS} outside a repository, over a bare resume"
    yield ratio_row(what, times[OURS], times[BARE])
    yield ratio_row("By hand: launch, poll every 50 ms, read", times[BY_HAND], times[BARE])
    yield from (_peer_row(name, times) for name in polled)
    if not pueue:
        yield Row("pueue", _MISSING)

    printed = rig.bridge("resume", "critic", "again", "--wait"), by_hand()
    ours, theirs = (len(text.encode()) - len(_ANSWER) for text in printed)
    measured = f"1 call, {ours} bytes (by hand: 3 calls, {theirs:,} bytes)"
    yield Row("Read beyond the answer, per turn", measured)


def slow(rig: Rig) -> Iterator[Row]:
    """The peers that take seconds for a turn."""
    sdk = partial(rig.run, sys.executable, "-c", _SDK_CALL, _new_session(rig))
    peers: dict[str, Contender] = {SDK: sdk}
    with _pueue(rig) as pueue, _acpx(rig) as acpx:
        if pueue:
            peers["pueue, with its `wait`"] = pueue.add_and_wait
        if acpx:
            peers["acpx, a warm follow-up"] = acpx
        times = _race(rig.with_rounds(at_most=7), peers)
    yield from (_peer_row(name, times) for name in peers)
    if not acpx:
        yield Row("acpx", _MISSING)


def _race(rig: Rig, peers: Mapping[str, Contender]) -> dict[str, list[float]]:
    """The peers' times, with those of a bare resume and of the bridge."""
    rig.bridge("ask", "critic", "first", *NEVER_RECYCLE)
    contenders: dict[str, Contender] = {
        BARE: partial(rig.run, *_resume_line(rig)),
        OURS: partial(rig.bridge, "resume", "critic", "again", "--wait"),
        **peers,
    }
    times = rig.race(contenders, between=rig.come_to_rest)
    requests = Counter(request.session_id for request in rig.api.requests)
    resumed = [session for session in requests if requests[session] > WARM_UPS + rig.rounds]
    assert len(resumed) == len(contenders), "every contender must really have taken its turns"
    return times


def _peer_row(name: str, times: Mapping[str, list[float]]) -> Row:
    return ratio_row(name, times[name], times[BARE])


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
def _pueue(rig: Rig) -> Iterator[Pueue | None]:
    """Its two contenders, with a daemon of their own; none if it is not installed."""
    client, daemon = shutil.which("pueue"), shutil.which("pueued")
    if not client or not daemon:
        yield None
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
            until(lambda: list(rig.home.glob("pueue*.socket")))
            yield Pueue(add_and_poll, add_and_wait)
        finally:
            process.terminate()


@contextmanager
def _acpx(rig: Rig) -> Iterator[Contender | None]:
    """A follow-up to a session whose `claude` stays alive; none if it is not installed."""
    node, client, adapter = map(shutil.which, ("node", "acpx", "claude-agent-acp"))
    if not node or not client or not adapter:
        yield None
        return
    same_binary = f"CLAUDE_CODE_EXECUTABLE={rig.env['PHANES_BRIDGE_CLAUDE']}"
    # Named outright, since `acpx claude` would fetch its adapter.
    agent = shlex.join(["env", same_binary, node, adapter])
    acpx = partial(rig.run, node, client, "--agent", agent, "--format", "quiet")
    acpx("sessions", "new")
    try:
        acpx("prompt", "first")
        yield partial(acpx, "prompt", "again")
    finally:
        acpx("sessions", "close")
