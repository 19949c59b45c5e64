"""What a plan or a report says is used, refused or named in a warning."""

import pytest

from bridge import InvalidInput
from bridge.phanes.batch.events import Role
from bridge.phanes.batch.report_file import read_report
from tests.support.batches import codes, phanes_report, step, verdicts

PASS = {"spec_compliance": "pass", "quality": "pass"}


@pytest.mark.parametrize(
    ("steps", "plan", "named"),
    [
        ([step("a")], {"baseline": "high"}, "baseline"),
        ([step("a", security=False, security_sensitive=True)], {}, "security_sensitive"),
        ([step("a", viewports=["375"])], {}, "viewports"),
        ([step("a", needs=["b"]), step("b")], {}, "a needs b"),
        ([step("a"), step("b", needs=["aa"])], {}, "b needs aa"),
    ],
)
def test_a_part_of_a_plan_that_has_no_effect_is_named(batch, steps, plan, named):
    (warning,) = batch.open(*steps, **plan)["warnings"]
    assert (warning.code, named in warning.message) == ("plan_ignored", True)


@pytest.mark.parametrize("key", [{"security": True}, {"screens": ["home"]}])
def test_a_review_that_is_asked_of_the_whole_plan_is_refused(batch, key):
    with pytest.raises(InvalidInput, match="belongs on each step"):
        batch.open(step("a"), **key)


def test_a_recommendation_that_is_not_taken_is_named(batch):
    batch.open(step("a"), step("b"), step("c"), size=2)
    batch.resize(1, "planner", "large", False)
    shown = batch.hand_in("producer", phanes_report(batch_recommendation={"steps": 3}))
    assert (shown["steps"], codes(shown)) == (["a"], ["recommendation_ignored"])


def test_a_failure_of_a_step_outside_the_review_is_named(batch):
    batch.open(step("a", "T1"), step("b", "T1"))
    batch.record("critic", "a,b", failing="b")
    (warning,) = batch.record("critic", "b", report=verdicts("ab", "a"))["warnings"]
    assert "a is no step of this turn" in warning.message


@pytest.mark.parametrize(
    "keys",
    [
        {"verdicts": {"a": PASS | {"security": "fail"}}},
        {"verdicts": PASS | {"security": "fix_required"}},
        {"verdicts": {"Step a": PASS | {"quality": "fix_required"}, "a": PASS}},
        {"verdicts": {"a": PASS}, "failed_step": "a"},
        {"verdicts": {"a": PASS}, "failed_step": "a and more"},
    ],
)
def test_a_reviewers_failure_counts_wherever_its_json_has_it(keys):
    assert read_report(phanes_report(**keys), Role.CRITIC, ["a"]).passed == {"a": False}


def test_a_note_beside_a_pass_is_no_failure():
    noted = {"a": PASS | {"note": "fails closed now; it was fix_required"}}
    assert read_report(phanes_report(verdicts=noted), Role.CRITIC, ["a"]).passed == {"a": True}
