"""A Markdown table can fail a step, and never passes one."""

import pytest

from bridge.phanes.batch.events import Role
from bridge.phanes.batch.report_file import read_report
from tests.support.batches import phanes_report, verdicts

STEPS = ["2.1", "A"]


def table(row):
    return f"| Step | Verdict |\n|---|---|\n| 2.1 | PASS |\n{row}\n"


@pytest.mark.parametrize(
    "row", ["| A | FAIL |", "| `a` | ❌ **Failed** | slow |", "Step 2.1 | pass | fix_required"]
)
def test_a_steps_failure_outweighs_a_line_but_not_the_json(row):
    for text in (table(row), f"{table(row)}\nVerdict: PASS"):
        assert read_report(text, Role.VERIFIER, STEPS).failing == STEPS
    stated = phanes_report(table(row), **verdicts(STEPS))
    assert read_report(stated, Role.CRITIC, STEPS).failing == []


@pytest.mark.parametrize(
    "row",
    [
        "| Failed | 0 |",
        "| null check | fix_required | fixed |",
        "| A | Fails closed on a bad token |",
        "| A | failure.py |",
        "Ran `pytest | grep FAILED`",
    ],
)
def test_any_other_row_states_nothing(row):
    report = read_report(table(row), Role.VERIFIER, STEPS)
    assert (report.failing, report.unstated, report.faults) == ([], STEPS, [])
