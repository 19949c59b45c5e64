"""Workers build side by side, and their work is merged or kept."""

import os
import shutil
from pathlib import Path

import pytest

from bridge.git import snapshots
from bridge.git.errors import Conflict, GitError, Gone, InTheWay, TooLarge, Unmerged, Unresolved
from bridge.git.gc import Age, leftovers, prune
from bridge.git.remove_worktree import check_merged, remove
from bridge.git.undo import undo
from tests.git.repos import OWN, contents, lines

pytestmark = pytest.mark.long


def test_a_worktree_starts_as_what_the_caller_sees_and_stays_out_of_sight(repo):
    ignored = "CLAUDE*.md\n.claude/\n.mcp.json\n*.log\n"
    repo.commit({"a": "1", "gone": "1", ".gitignore": ignored})
    claude = ["CLAUDE.md", "pkg/CLAUDE.local.md", ".claude/agents/x.md", ".mcp.json"]
    repo.write({"a": "2", "gone": None, "new": "3"} | dict.fromkeys(claude, "c"))
    seen, status, refs = repo.files(), repo.git("status", "-s"), repo.git("show-ref", "--head")
    repo.write({"run.log": "x", ".claude/worktrees/theirs/a": "x"})
    worker = repo.worktree("w")
    assert worker.files() == seen
    assert worker.git("status", "-s") == repo.git("status", "-s") == status
    assert repo.git("show-ref", "--head") == refs
    assert repo.place("w") in repo.git("worktree", "list")


def test_a_worktree_must_be_new_and_moves_no_branch(repo):
    repo.commit({"a": "1"})
    branches = repo.git("show-ref", "--heads")
    repo.worktree("w").commit({"a": "2"})
    with pytest.raises(GitError, match="already exists"):
        repo.worktree("w")
    with pytest.raises(Unmerged):
        check_merged(repo.site, repo.place("w"))
    remove(repo.site, repo.place("w"), force=True)
    assert repo.git("show-ref", "--heads") == branches


def test_a_fork_carries_what_its_source_has_not_merged(repo):
    repo.commit({"a": "1"})
    source = repo.worktree("w")
    source.commit({"a": "2"})
    source.write({"b": "3"})
    assert repo.worktree("fork", source=repo.place("w")).files() == source.files()
    repo.merge("fork")
    assert repo.files() == source.files()
    assert repo.merge("w").changes == []


def test_two_builders_merge_and_the_third_resolves_its_conflict(repo):
    repo.commit({"util": lines()})
    one, two, three = (repo.worktree(name) for name in ("one", "two", "three"))
    one.commit({"util": lines(l1="one")})
    two.write({"util": lines(l20="two"), "extra": "2"})
    three.write({"util": lines(l1="three"), "more": "3"})
    state = repo.git("ls-files", "--stage"), repo.git("show-ref", "--head")
    repo.merge("one")
    merged = repo.merge("two")
    assert [change.path for change in merged.changes] == ["extra", "util"]
    assert merged.saved is None
    assert (two.files(), repo.unmerged("two")) == (repo.files(), {})

    earlier = repo.files(), three.files()
    with pytest.raises(Conflict) as conflict:
        repo.merge("three", force=True)
    assert (conflict.value.paths, (repo.files(), three.files())) == (["util"], earlier)
    assert repo.resolve("three") == ["util"]
    assert "three\n=======\none\n" in three.read("util")
    with pytest.raises(Unresolved):
        repo.merge("three")
    assert repo.files() == earlier[0]
    three.write({"util": lines(l1="both", l20="two")})
    repo.merge("three")
    assert (repo.read("util"), repo.read("more")) == (lines(l1="both", l20="two"), "3")
    assert (repo.git("ls-files", "--stage"), repo.git("show-ref", "--head")) == state


@pytest.mark.parametrize(
    ("ours", "theirs"),
    [
        ({"a": None}, {"a": "2"}),
        ({"a": b"\0a"}, {"a": b"\0b"}),
        ({"a": "2"}, {"a/b": "other"}),
    ],
)
def test_a_conflict_without_lines_is_named_and_can_be_settled(repo, ours, theirs):
    repo.commit({"a": "1"})
    worker = repo.worktree("w")
    repo.write(ours)
    worker.write(theirs)
    with pytest.raises(Conflict, match=r"conflict in a$"):
        repo.merge("w")
    assert repo.resolve("w") == ["a"]
    repo.merge("w")
    assert repo.files() == worker.files()


def test_an_edit_follows_a_rename_and_keeps_the_workers_line_endings(repo):
    repo.git("config", "core.autocrlf", "input")
    repo.commit({"old": lines()})
    repo.worktree("w").write({"old": lines(l5="x"), "script.bat": "a\r\n"})
    repo.write({"old": None, "new": lines()})
    repo.merge("w")
    assert (repo.read("new"), repo.read("script.bat")) == (lines(l5="x"), "a\r\n")


def test_a_merge_below_the_root_leaves_the_bridges_settings_alone(repo):
    repo.commit({"top": "1", "app/a": "1", "app/.phanes/bridge.toml": "mine"})
    project = repo.at(repo.path / "app")
    project.site = project.site._replace(own=(*OWN, ".phanes/bridge.toml"))
    worker = project.worktree("w")
    assert worker.path == Path(project.place("w"), "app")
    worker.commit({"a": "2", "../top": "2", ".phanes/bridge.toml": "theirs"})
    merged = project.merge("w")
    assert [change.path for change in merged.changes] == ["app/a", "top"]
    assert (project.read(".phanes/bridge.toml"), project.unmerged("w")) == ("mine", {})


def test_a_merge_neither_overwrites_nor_deletes_what_is_ignored(repo):
    repo.write({".gitignore": "local\n", "local": "mine", "notes": "mine"})
    worker = repo.worktree("w")
    worker.write({".gitignore": "notes\n", "local": "theirs"})
    with pytest.raises(InTheWay, match="local"):
        repo.merge("w")
    saved = repo.merge("w", force=True).saved.folder
    assert (Path(saved, "local").read_text(), repo.read("notes")) == ("mine", "mine")


def test_a_submodule_is_unmerged_only_if_the_worker_wrote_in_it(repo):
    repo.init(repo.path / "module").commit({"m": "1"})
    repo.commit({"a": "1"})
    worker = repo.worktree("w")
    worker.write({"a": "2"})
    repo.init(repo.path / "later").commit({"m": "1"})
    repo.commit()
    repo.merge("w")
    assert (repo.read("a"), repo.read("module/m"), repo.unmerged("w")) == ("2", "1", {})
    worker.write({"module/new": "x"})
    assert repo.unmerged("w") == {"module": "modified"}


def test_a_turn_in_a_worktree_is_undone_there(repo):
    repo.commit({"a": "1"})
    worker = repo.worktree("w")
    turn = worker.turn({"a": "2"})
    repo.write({"a": "2"})
    undo(worker.site, *turn)
    assert (worker.read("a"), repo.read("a")) == ("1", "2")


def test_removal_refuses_unmerged_work_and_keeps_it_when_forced(repo, monkeypatch):
    monkeypatch.setattr(snapshots, "MAX_FILE_BYTES", 100)
    repo.commit({"a": "1"})
    repo.worktree("idle")
    assert remove(repo.site, repo.place("idle")) is None
    worker = repo.worktree("w")
    worker.write({"large": "x" * 101})
    worker.commit({"a": "2"})
    with pytest.raises(Unmerged) as refusal:
        remove(repo.site, repo.place("w"))
    assert refusal.value.paths == ["a", "large"]
    saved = remove(repo.site, repo.place("w"), force=True).folder
    prune(repo.site, [], Age(saved_before=float("inf"), grace_s=-60))
    repo.git("apply", f"{saved}/unmerged.patch")
    assert (repo.read("a"), Path(saved, "files/large").stat().st_size) == ("2", 101)
    assert ".phanes" not in repo.git("worktree", "list")
    assert remove(repo.site, repo.place("w")) is None


def test_a_worktree_too_large_to_record_is_kept_whole(repo, monkeypatch):
    monkeypatch.setattr(snapshots, "MAX_UNTRACKED_BYTES", 3)
    worker = repo.worktree("w")
    worker.write({"data/a": "1234"})
    work = worker.files()
    with pytest.raises(TooLarge):
        remove(repo.site, repo.place("w"))
    assert contents(remove(repo.site, repo.place("w"), force=True).folder + "/files") == work


@pytest.mark.parametrize("pruned", [False, True])
def test_a_worktree_follows_a_renamed_project(repo, tmp_path, pruned):
    repo.commit({"a": "1"})
    repo.worktree("w").write({"a": "2"})
    moved = repo.at(repo.path.rename(tmp_path / "moved"))
    if pruned:
        moved.git("worktree", "prune")
    assert moved.enter("w").git("status", "-s") == " M a\n"
    assert moved.place("w") in moved.git("worktree", "list")
    moved.merge("w")
    assert moved.read("a") == "2"


def test_a_copied_project_never_touches_the_original(repo, tmp_path):
    repo.commit({"a": "1"})
    repo.worktree("w").write({"a": "2"})
    copy = repo.at(shutil.copytree(repo.path, tmp_path / "copy", symlinks=True))
    original = contents(repo.path)
    copy.enter("w").commit({"b": "3"})
    copy.merge("w")
    remove(copy.site, copy.place("w"))
    assert (copy.read("a"), copy.read("b")) == ("2", "3")
    assert contents(repo.path) == original


def test_a_project_copied_within_its_repository_gets_worktrees_of_its_own(repo):
    repo.commit({"app/a": "1"})
    project = repo.at(repo.path / "app")
    worker = project.worktree("w")
    head = worker.git("rev-parse", "HEAD")
    copy = repo.at(shutil.copytree(project.path, repo.path / "copy", symlinks=True))
    with pytest.raises(GitError, match="was made for"):
        copy.merge("w")
    copy.enter("w").commit({"a": "2"})
    remove(copy.site, copy.place("w"), force=True)
    assert (worker.git("rev-parse", "HEAD"), worker.git("status", "-s")) == (head, "")


def test_leftovers_are_listed(repo):
    repo.commit()
    for name in ("used", "unused", "missing"):
        repo.worktree(name)
    shutil.rmtree(repo.place("missing"))
    os.mkdir(repo.place("unknown"))
    found = leftovers(repo.site.store, repo.place(""), ["used"])
    assert found == [(repo.place(name), name) for name in ("missing", "unknown", "unused")]
    with pytest.raises(Gone):
        repo.enter("missing")
    with pytest.raises(Gone):
        remove(repo.site, repo.place("unknown"), force=True)
    remove(repo.site, repo.place("missing"))
    assert "missing" not in repo.git("worktree", "list")
