"""What the referee makes of the files that a turn changed, and what it hands to a rework."""

import pytest

from bridge import Refused, TurnWarning
from bridge.model.changes import Change
from tests.support.batches import (
    Orchestrator,
    as_report,
    codes,
    diff_of,
    phanes_report,
    step,
    verdicts,
)

SHARED = (TurnWarning("shared_changes", "another#1 ran in the same folder"),)
PASSING = phanes_report(**verdicts("a"))


def edit(path, lines=1, status="modified"):
    return Change(path, status, lines, 0)


def attach(batch, lines, step="a", name="code.py"):
    batch.write(name, "x\n")
    return batch.self_fix("critic", step, batch.write("fix.diff", diff_of(lines, name)), "true")


@pytest.mark.parametrize(
    ("changes", "warned"),
    [
        ((edit("app/Src/a.py"), edit("app/r.md"), edit("app/reports/x.md", 9, "added")), []),
        (
            (edit("app/src/a.py"), edit("app/b.py"), edit("src/c.py")),
            ["the executor changed files outside its steps: b.py, ../src/c.py"],
        ),
    ],
)
def test_an_executors_changes_are_held_against_its_steps(delegator, changes, warned):
    delegator.open(step("a", files=["src/"]))
    delegator.reach("executor")
    answer = phanes_report(failed_step="none", report_path=delegator.write("r.md", "Done."))
    shown = delegator.delegate("executor", answer, changes=changes, changes_prefix="app/")
    assert [warning.message for warning in shown["warnings"]] == warned
    assert delegator.due() == [("verifier", "a")]


@pytest.mark.parametrize(
    ("change", "warnings", "warned", "due"),
    [
        (Change("a.py", "modified", 10, 10), (), "self_fix_large", "executor"),
        (Change("a.py", "modified", 11, 10), (), "self_fix_exceeded", "producer"),
        (edit("new.py", 1, "added"), (), "self_fix_exceeded", "producer"),
        (Change("a.png", "modified", None, None), (), "self_fix_exceeded", "producer"),
        (edit("a.py", 99), SHARED, "self_fix_uncertain", "executor"),
    ],
)
def test_a_reviewers_own_edits_are_held_to_the_bounds(delegator, change, warnings, warned, due):
    delegator.open(step("a"))
    delegator.reach("critic")
    shown = delegator.delegate("critic", PASSING, changes=(change,), warnings=warnings)
    assert (codes(shown), delegator.due()) == ([warned], [(due, "a")])
    counted = 1 if warned == "self_fix_large" else 0
    assert f"self-fixes {counted} " in delegator.close(early=True)["records"][2]


def test_an_edit_that_is_attached_too_counts_once(delegator):
    delegator.open(step("a"))
    delegator.reach("critic")
    delegator.delegate("critic", PASSING, changes=(edit("code.py", 15),))
    delegator.reach("verifier")
    assert "code.py (15 lines, by the critic)" in delegator.brief("verifier", None)["brief"]
    assert "change 15 lines" in attach(delegator, 15)["warnings"][0].message
    with pytest.raises(Refused, match="change 21"):
        attach(delegator, 6, name="other.py")
    assert "self-fixes 1 " in delegator.close(early=True)["records"][2]


def test_the_edits_of_a_review_that_is_due_again_still_count(delegator):
    delegator.open(step("a", "T1"), strict=True)
    delegator.delegate("critic", "I rewrote it.", changes=(edit("a.py", 50),))
    assert codes(delegator.record("critic", "a")) == ["self_fix_exceeded"]
    assert codes(delegator.record("critic", "a")) == []


def test_the_bounds_are_for_one_review_pass_over_all_its_steps(batch):
    batch.open(step("a"), step("b"))
    batch.reach("critic")
    attach(batch, 12, "a")
    batch.record("critic", "a,b", failing="b")
    with pytest.raises(Refused, match="at most 20 lines"):
        attach(batch, 9, "b")
    batch.record("producer", "b")
    assert codes(attach(batch, 9, "b")) == []


@pytest.mark.parametrize(
    ("role", "diff", "check", "cause"),
    [
        ("critic", diff_of(21), "touch ran", "at most 20 lines"),
        ("critic", diff_of(1).replace("a/code.py", "/dev/null"), "touch ran", "adds a new file"),
        ("critic", diff_of(1, "none.py"), "touch ran", "there is no b/none.py"),
        ("critic", diff_of(1), "echo broken; exit 7", "exited 7: broken"),
        ("producer", diff_of(1), "touch ran", "only a reviewer"),
    ],
)
def test_a_self_fix_out_of_bounds_is_refused(batch, role, diff, check, cause):
    batch.open(step("a"))
    batch.write("code.py", "x\n")
    with pytest.raises(Refused, match=cause):
        batch.self_fix(role, "a", batch.write("fix.diff", diff), check)
    assert batch.status()["approved_diffs"] == []
    assert not (batch.root / "ran").exists()


def test_a_diff_may_name_its_files_from_the_top_of_the_repository(tmp_path):
    for folder in (".git", "app"):
        (tmp_path / folder).mkdir()
    batch = Orchestrator(tmp_path.resolve() / "app")
    batch.open(step("a", "T1"))
    batch.write("code.py", "x\n")
    diff = batch.write("fix.diff", diff_of(1, "app/code.py"))
    assert batch.self_fix("critic", "a", diff, "true")["approved_diffs"]


def test_a_rework_prompt_quotes_the_findings_within_a_bound(delegator):
    delegator.open(step("a"), step("b"))
    delegator.reach("critic")
    findings = "b never stops.\n" + "Detail.\n" * 5000 + as_report(verdicts("ab", "b"))
    delegator.hand_in("critic", findings)
    brief = delegator.brief("producer", None)["brief"]
    assert "The critic turn sent back: b." in brief
    assert "\nb never stops.\n" in brief
    assert len(brief) < 9000
    delegator.delegate("producer", "Mended.")
    assert brief in delegator.workspace.model.requests[-1].prompt
    assert "never stops" not in delegator.brief("critic", None)["brief"]


def test_the_critic_is_told_the_findings_of_another_role(batch):
    batch.open(step("a"))
    batch.reach("verifier")
    assert "`phanes regen-registry` and `phanes api-diff`" in batch.brief("verifier", None)["brief"]
    batch.hand_in("verifier", "4 failed.", outcome="fail")
    batch.record("producer", "a")
    assert "4 failed." in batch.brief("critic", None)["brief"]
