"""The arithmetic of effort, spend and exit codes."""

import pytest
from hypothesis import given
from hypothesis import strategies as st

from bridge.model.effort import Effort, EffortClass, declared_baseline, resolve
from bridge.model.errors import Exit, combined_exit
from bridge.model.usage import Spend, Usage

usages = st.builds(Usage, *[st.integers(0, 10**9)] * 4)


@pytest.mark.parametrize(
    ("given_as", "baseline", "elevated"),
    [
        ("low", "medium", "high"),
        ("High", "high", "xhigh"),
        ("xhigh", "xhigh", "xhigh"),
        ("max", "xhigh", "xhigh"),
    ],
)
def test_a_baseline_is_held_and_elevated_is_one_rung_up(given_as, baseline, elevated):
    assert declared_baseline(None, "auto", given_as, "medium") == baseline
    assert resolve(EffortClass.ELEVATED, Effort(baseline)) == elevated


@given(usages, usages, st.floats(0, 1000), st.floats(0, 1000))
def test_what_was_carried_in_is_taken_out_and_nothing_is_negative(own, carried, cost, earlier):
    spend = Spend(own + carried, cost + earlier).less(Spend(carried, earlier))
    assert (spend.usage, spend.cost_usd) == (own, pytest.approx(cost, abs=1e-7))
    assert Spend().less(Spend(carried, earlier)) == Spend()


@pytest.mark.parametrize(("codes", "code"), [([], 0), ([0, 1], 1), ([1, 5], 5), ([5, 3, 1], 3)])
def test_the_exit_code_of_several_turns(codes, code):
    assert combined_exit(map(Exit, codes)) == code
