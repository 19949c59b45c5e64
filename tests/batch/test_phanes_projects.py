"""The receipt, plans that are opened again, and the chain as Phanes itself runs it."""

import json
import time

import pytest

from bridge import InvalidInput, Refused
from tests.support.batches import codes, phanes_report, step, verdicts

ONE_FILE = [step(id, "T1", files=["x"]) for id in "abc"]


def set_up_by(batch, version):
    (batch.root / ".phanes").mkdir()
    batch.write(".phanes/config.json", json.dumps({"phanesVersion": version}))


@pytest.mark.parametrize(("chains", "verdict"), [(0, "fail"), (1, "pass")])
def test_an_early_close_counts_only_the_chains_that_ran(batch, chains, verdict):
    batch.open(*ONE_FILE)
    if chains:
        batch.record("critic", "a")
        batch.record("executor", "a")
    closed = batch.close(early=True)
    assert f"estimated 3, executed {chains} " in closed["records"][0]
    assert closed["receipt"]["verdict"] == verdict


def test_the_receipt_in_a_phanes_project(batch):
    set_up_by(batch, "3.3.1")
    batch.open(step("a", "T1"), step("b", "T1"))
    review = phanes_report(report_path=batch.write("review.md", "All of it."), **verdicts("ab"))
    batch.hand_in("critic", review)
    stopped = phanes_report("Stopped.", report_path="missing.md")
    batch.hand_in("executor", stopped, failed_step="b")
    batch.write("report.md", "Another's.")
    receipt = batch.close_batch(False, "SS00007")["receipt"]
    assert receipt["report_paths"] == ["review.md", "reports/bridge/batch-1/2-executor.md"]
    assert (batch.root / receipt["report_paths"][1]).read_text() == stopped
    assert receipt["register_lines"]["latest"] == "SS00007, completed a; failed at b"


@pytest.mark.parametrize(
    ("version", "baseline", "warned"),
    [("3.3.1", "medium", []), ("v3.10", "high", ["phanes_version"])],
)
def test_from_phanes_3_4_the_baseline_is_high(batch, version, baseline, warned):
    set_up_by(batch, version)
    opened = batch.open(step("a"))
    assert (opened["baseline"], codes(opened)) == (baseline, warned)


def test_a_plan_goes_on_after_its_completed_steps(batch):
    for id in "abc":
        assert batch.open(*ONE_FILE, size=1, continuing=True)["steps"] == [id]
        batch.finish()
        batch.close()
    with pytest.raises(Refused, match="completed all of"):
        batch.open(*ONE_FILE, continuing=True)
    (warning,) = batch.open(*ONE_FILE)["warnings"]
    assert "completed a, b, c" in warning.message


def test_another_path_or_another_content_is_another_plan(batch):
    batch.open(*ONE_FILE, size=1)
    batch.finish()
    batch.close()
    copy = batch.write("copy.json", (batch.root / "plan.json").read_text())
    assert batch.open_batch(copy, 1, None, continuing=True)["steps"] == ["a"]
    batch.close(early=True)
    assert batch.open(*ONE_FILE, step("d"), size=1, continuing=True)["steps"] == ["a"]


def test_a_t3_step_among_others_is_warned_of(batch):
    assert codes(batch.open(step("a", "T3"), step("b"), size=1)) == []
    assert codes(batch.resize(2, "planner", "small", False)) == ["t3_not_alone"]
    batch.close(early=True)
    assert codes(batch.open(step("a"), step("b", "T3"))) == ["t3_not_alone"]


def test_a_patch_author_may_follow_the_architect_until_the_critic_has_its_turn(batch):
    batch.open(step("a"), step("b"))
    batch.record("producer", "a,b", agent="architect")
    with pytest.raises(InvalidInput, match="no producer is due"):
        batch.hand_in("producer", "Again.")
    batch.record("producer", "a,b", agent="author")
    batch.record("critic", "a,b", failing="b")
    with pytest.raises(Refused, match="same producer"):
        batch.record("producer", "b", agent="stranger")
    batch.record("producer", "b", agent="architect")
    with pytest.raises(Refused, match="no producer is due for step a"):
        batch.record("producer", "a", agent="author")


@pytest.mark.long
def test_a_batch_of_many_files_opens_in_linear_time(batch):
    steps = [step(id, files=[f"{id}/{number}.py" for number in range(20_000)]) for id in "ab"]
    began = time.process_time()
    assert batch.open(*steps)["mode"] == "grouped"
    assert time.process_time() - began < 20  # comparing each with each takes minutes
