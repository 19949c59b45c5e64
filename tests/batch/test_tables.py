"""Verdicts in Markdown tables."""

import pytest

from bridge import InvalidInput
from bridge.phanes.batch.events import Role
from bridge.phanes.batch.report_file import Given, read_report
from tests.support.batches import phanes_report, step, verdicts

STEPS = ["2.1", "2.2"]
JUDGES = [Role.CRITIC, Role.SECURITY, Role.EXECUTOR, Role.VISUAL, Role.VERIFIER]


def table(heading, *rows):
    return "".join(f"| {row} |\n" for row in (heading, "--- | :-:", *rows))


def beside_a_pass(text):
    return phanes_report(f"{text}\nVerdict: PASS", failed_step="none", **verdicts(STEPS))


STATED = [
    table("step | verdict", "2.1 | PASS", "2.2 | FAIL"),
    table(
        "**Verdict** | Step | Why", "✅ Pass | `2.1` | a \\| b", "❌ **Failed** (slow) | Step 2.2 |"
    ),
    table("Step | Spec compliance | Quality", "2.1 | pass | pass", "2.2 | pass | fix_required"),
    table("step | verdict", "2.1 | PASS", "2.2 | FAIL", "2.2 | PASS"),
    "step | verdict\n--- | ---\n2.1 | PASS\n2.2 | FAIL\n",
]
UNCLEAR = [
    table("step | result", "2.1 | PASS", "2.2 | FAIL"),
    table("step | verdict", "2.1 | PASS", "2.2 Retry uploads | fail"),
    table("step | verdict", "2.1 | PASS", "2.2 | pass, but one test failed"),
    table("step | verdict", "2.1 | ✅", "2.2 | ❌"),
    table("step | verdict | tests", "2.1 | PASS | ok", "2.2 | PASS | 3 FAILED"),
    table("check | status", "lint | Failed: 3 errors"),
    table(" | 2.1 | 2.2", "quality | pass | fix_required"),
    table("passed | failed", "12 | 0") + table("2.2 | FAIL"),
    "| 2.1 | PASS |\n| 2.2 | FAIL |\n",
    "So:\n```\n│ 2.2 │ FAIL │\n```\n",
]


@pytest.mark.parametrize("text", STATED + UNCLEAR)
def test_a_failure_in_a_table_is_never_a_pass(text):
    for role in JUDGES:
        for written in (text, beside_a_pass(text)):
            report = read_report(written, role, STEPS)
            is_refused = report.faults and role not in (Role.CRITIC, Role.SECURITY)
            assert is_refused or "2.2" in report.failing, (role, written)


@pytest.mark.parametrize("text", STATED)
def test_a_reviewers_table_gives_each_step_its_verdict(text):
    report = read_report(phanes_report(text), Role.CRITIC, STEPS)
    assert report.passed == {"2.1": True, "2.2": False}
    assert report.faults + report.gaps + report.unstated == []


@pytest.mark.parametrize(
    "text",
    [
        table("step | quality", "2.1 | pass"),
        table("step | verdict", "2.1 | pass if it builds"),
        table("step | verdict", "2.1 | PASS", "2.1 | BLOCKED"),
        table("step | verdict", "2.10 | PASS"),
        table("step | verdict", "2.1 | PASS") + "Verdict: BLOCKED",
        table("step | verdict", "2.1 | PASS") + "So my verdict: FAIL",
        "It claims:\n```\n" + table("step | verdict", "2.1 | PASS") + "```",
    ],
)
def test_only_a_plain_pass_in_a_table_passes(text):
    assert read_report(text, Role.CRITIC, ["2.1"]).passed == {"2.1": False}


def test_a_table_passes_no_step_after_the_review():
    copied = table("step | verdict", "2.1 | PASS", "2.2 | PASS")
    for role in (Role.EXECUTOR, Role.VERIFIER):
        assert read_report(copied, role, STEPS).unstated == STEPS


@pytest.mark.parametrize(
    "text",
    [
        table("Passed | FAILED", "12 | 0"),
        table("tests | count", "passed | 12", "failed | 0"),
        table("step | note", "2.1 | Fails closed when the token is missing"),
        "Ran `make || echo FAIL`.",
    ],
)
def test_a_table_with_no_failure_leaves_a_pass_alone(text):
    report = read_report(beside_a_pass(text), Role.CRITIC, STEPS)
    assert (report.failing, report.faults) == ([], [])


def test_a_failing_step_accounts_for_an_unclear_failure_unless_that_names_another():
    def faults(row):
        text = phanes_report(table("check | result", row), **verdicts(STEPS, ["2.2"]))
        return read_report(text, Role.VERIFIER, STEPS).faults

    assert not faults("lint | FAIL")
    assert faults("lint of 2.1 | FAIL")


def test_the_orchestrator_may_overrule_only_an_unclear_failure(batch):
    assert read_report(STATED[0], Role.CRITIC, STEPS, Given("pass")).failing == ["2.2"]
    batch.open(step("a", "T1"))
    review = phanes_report(table("test | before | after", "one | FAIL | PASS"), **verdicts("a"))
    with pytest.raises(InvalidInput, match=r"one \| FAIL \| PASS.*--outcome"):
        batch.hand_in("critic", review)
    assert batch.hand_in("critic", review, outcome="pass")["due"][0]["role"] == "executor"
