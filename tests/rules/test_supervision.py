"""A runner's decisions."""

import pytest

from bridge.model.codes import ErrorCode
from bridge.model.endings import Fault
from bridge.model.hints import advise
from bridge.model.tool_calls import covered_s
from bridge.rules.supervision import Action, Observed, action_for, fault_after_abort, has_slot


@pytest.mark.parametrize(
    ("line", "free", "unable", "ours"),
    [
        ([7], 1, [], True),
        ([7], 0, [], False),
        ([1, 7], 1, [], False),
        ([1, 7], 2, [], True),
        ([1, 2, 7], 1, [1, 2], True),
        ([1], 5, [], False),
    ],
)
def test_slots_go_in_order_to_those_that_can_launch(line, free, unable, ours):
    assert has_slot(7, line, free, lambda ahead: ahead not in unable) == ours


@pytest.mark.parametrize(
    ("seen", "action"),
    [
        (Observed(1), Action.LET_RUN),
        (Observed(-1), Action.TIME_OUT),
        (Observed(-1, aborted_for_s=1), Action.LET_RUN),
        (Observed(1, aborted_for_s=6), Action.END_TREE),
        (Observed(1, printed_for_s=1), Action.LET_RUN),
        (Observed(-1, printed_for_s=6), Action.END_ROOT),
        (Observed(1, lost_its_agent=True), Action.END_TREE),
    ],
)
def test_when_a_worker_is_ended(seen, action):
    assert action_for(seen) is action


@pytest.mark.parametrize(
    ("abort", "own", "printed_before_s", "code"),
    [
        ("stopped", None, 1, None),
        ("stopped", None, -1, "stopped"),
        ("timeout", None, 0, "timeout"),
        ("timeout", Fault(ErrorCode.INTERRUPTED, ""), 1, "timeout"),
    ],
)
def test_only_an_answer_from_before_an_abort_stands(abort, own, printed_before_s, code):
    fault = fault_after_abort(abort, own, printed_before_s, 60)
    assert (fault and fault.code) == code


def test_a_hint_is_spelled_out_for_its_caller():
    hint = advise("run {}, then {}", ["wait", "a#1"], ["set", "a", "--allow", "Bash(x {})"])
    assert hint.worded("my app") == (
        "run `phanes-bridge --project 'my app' wait a#1`, "
        "then `phanes-bridge --project 'my app' set a --allow 'Bash(x {})'`"
    )


@pytest.mark.parametrize("start", [-7200, 0, 7200])
def test_the_wait_for_decisions_is_the_same_whenever_the_machine_booted(start):
    spans = [(start, start + 10), (start + 5, start + 20), (start + 30, start + 31)]
    assert covered_s(spans) == 21
