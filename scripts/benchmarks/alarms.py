"""How soon a caller hears that a worker needs it."""

import threading
import time
from collections.abc import Iterator
from functools import partial

from benchmarks.rig import PROGRAM, Rig, Row, millis, until
from bridge.model.errors import Exit
from bridge.rules.loops import LOOPING_FROM
from bridge.testing import Reply, Request


def alarms(rig: Rig) -> Iterator[Row]:
    rig.configure('notify = "touch $HOME/heard"\nnotify_on = ["looping"]')
    delays = rig.with_rounds(at_most=7).compare(
        {"approval": partial(_until_exit_6, rig), "loop": partial(_until_loop_heard, rig)}
    )
    yield Row("From a call that needs approval to exit 6", millis(delays["approval"]))
    yield Row("From a loop's fifth round to the `notify` command", millis(delays["loop"]))


def _until_exit_6(rig: Rig) -> float:
    replied_at = []

    def ask_for_bash(request: Request) -> Reply:
        replied_at.append(time.perf_counter())
        return Reply.bash("touch approved")

    rig.api.script = ask_for_bash
    with rig.start(PROGRAM, "ask", "tester", "first", "--approvals") as asker:
        asker.communicate()
    delay = time.perf_counter() - replied_at[0]
    assert asker.returncode == Exit.NEEDS_DECISION
    rig.bridge("close", "tester", "--force")
    return delay


def _until_loop_heard(rig: Rig) -> float:
    """The request after the fifth round is never answered, so no sixth can set the alarm off."""
    asked_at, heard = [], rig.home / "heard"

    def go_round(request: Request) -> Reply:
        asked_at.append(time.perf_counter())
        if len(asked_at) > LOOPING_FROM:
            return Reply(hold=threading.Event())
        return Reply.bash("false")

    rig.api.script = go_round
    rig.bridge("spawn", "looper", "first", "--allow", "Bash")
    until(heard.exists)
    delay = time.perf_counter() - asked_at[LOOPING_FROM]
    rig.bridge("close", "looper", "--force")
    heard.unlink()
    return delay
