"""The views say whether a worktree's work is merged."""

import pytest

from tests.support.scripted_model import Printed
from tests.support.workspace import codes

pytestmark = pytest.mark.long


@pytest.fixture
def built(project, model):
    """The handle t1, whose one turn has written a file in its worktree."""

    def write(request):
        (worktree,) = project.root.glob(".phanes/worktrees/t1-*")
        (worktree / f"new{len(model.requests)}.txt").write_text("work")
        return Printed()

    project.repository(a="1")
    model.script = write
    return project.ask("t1", "go", "--worktree", "--once", "--key", "k")


def work(project):
    return project.status("t1")["work"], [one["work"] for one in project.json("history")["turns"]]


def test_why_leads_to_the_merge_of_finished_work_until_it_is_merged(project, built):
    steps = ["phanes-bridge diff t1", "phanes-bridge merge t1"]
    assert project.json("why", "t1")["next_steps"][:2] == steps
    project.run("merge", "t1")
    assert project.json("why", "t1")["next_steps"] == ["phanes-bridge logs t1"]


def test_merged_work_is_never_called_unmerged_and_a_merge_can_be_repeated(project, built):
    assert (codes(built), work(project)) == (["left_open"], ("unmerged", ["unmerged"]))
    assert project.run("status").stdout.startswith("t1 unmerged")
    assert " t1#1  unmerged " in project.run("history").stdout
    assert not project.json("merge", "t1", "--close")["already_merged"]
    assert work(project) == ("merged", ["merged"])
    for again in (["wait", "t1"], ["spawn", "t1", "go", "--worktree", "--once", "--key", "k"]):
        assert "unmerged" not in project.run(*again).stderr
    assert "merged already" in project.run("merge", "t1", "--close").stderr
    project.run("undo", "t1", "--merge")
    assert work(project) == ("unmerged", ["unmerged"])
    assert project.refusal("merge", "t1")["code"] == "no_worktree"


def test_work_that_follows_a_merge_is_unmerged_until_it_is_taken_back(project, built):
    project.run("merge", "t1")
    assert project.json("merge", "t1")["already_merged"]
    project.ask("t1", "more")
    assert work(project) == ("unmerged", ["merged", "unmerged"])
    project.run("undo", "t1")
    assert work(project) == ("merged", ["merged", None])
