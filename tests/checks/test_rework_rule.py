"""The decision after a check."""

import pytest
from hypothesis import given
from hypothesis import strategies as st

from bridge.model.checks import CheckRun, Failure
from bridge.model.codes import ErrorCode
from bridge.rules.reworks import Allowance, Decision, decide, runs_again

FIXABLE = Failure(ErrorCode.CHECK_FAILED, "it failed", "fix it")
STUCK, HOPELESS = FIXABLE._replace(changed_nothing=True), FIXABLE._replace(request=None)


@pytest.mark.parametrize(
    ("failure", "allowance", "decision"),
    [
        (None, Allowance(2, 2, -1), Decision.PASS),
        (FIXABLE, Allowance(1, 2, 60), Decision.REWORK),
        (FIXABLE, Allowance(2, 2, 60), Decision.GIVE_UP),
        (FIXABLE, Allowance(0, 2, 0), Decision.GIVE_UP),
        (FIXABLE, Allowance(0, 0, 60, retried=True), Decision.REWORK),
        (STUCK, Allowance(0, 2, 60), Decision.REWORK),
        (STUCK, Allowance(1, 2, 60), Decision.GIVE_UP),
        (HOPELESS, Allowance(0, 2, 60, retried=True), Decision.GIVE_UP),
    ],
)
def test_the_decision(failure, allowance, decision):
    assert decide(failure, allowance) is decision


@given(st.lists(st.sampled_from([FIXABLE, STUCK, HOPELESS]), min_size=7), st.integers(0, 6))
def test_failures_never_pass_and_never_exceed_the_bound(failures, bound):
    decisions = [decide(one, Allowance(used, bound, 60)) for used, one in enumerate(failures)]
    assert Decision.PASS not in decisions
    assert decisions.index(Decision.GIVE_UP) <= bound


@pytest.mark.parametrize(
    ("cut_short", "again"),
    [("n", False), ("y", True), ("yy", True), ("yyy", False), ("ynyy", True)],
)
def test_a_run_that_was_cut_short_is_repeated_but_not_for_ever(cut_short, again):
    runs = [CheckRun("", "", None, "", 0, cut_short=one == "y") for one in cut_short]
    assert runs_again(runs) is again
