"""Snapshots, and what lies between two."""

import json
import os
import random
import subprocess
import sys
from concurrent.futures import ThreadPoolExecutor

import pytest

from bridge.git import snapshots
from bridge.git.changes import changes, commits, diffstat, patch
from bridge.git.errors import GitUnusable, Gone, Incomplete, NoRepository, TooLarge, TooSlow
from bridge.git.gc import Age, prune
from bridge.git.locate import find_root
from bridge.git.undo import undo
from bridge.model.changes import Change
from tests.git.repos import Link, contents, lines


def test_finding_a_repository_imports_nothing_that_runs_programs(repo):
    repo.write({"a/b/c": ""})
    assert find_root(str(repo.path / "a/b")) == str(repo.path)
    assert find_root(str(repo.path.parent)) != str(repo.path)
    code = "import sys, bridge.git.locate; print({'subprocess', 'hashlib'} & set(sys.modules))"
    source = os.path.dirname(snapshots.__file__) + "/../.."
    said = subprocess.check_output([sys.executable, "-S", "-c", code], cwd=source, env={})
    assert said == b"set()\n"


def test_a_turn_has_exactly_its_own_changes_in_a_dirty_tree(repo):
    repo.commit({"edited": lines(), "dirty": "a\n", "old": "1\n2\n", ".gitignore": "*.log\n"})
    repo.write({"dirty": "b\n", "untracked": "c\n"})
    before = repo.snapshot()
    repo.write({"edited": lines(l3="x"), "old": None, "new": "1\n2\n", "image": b"\0\1"})
    repo.commit({"run.log": "ignored", "reports/w-1.json": "{}"})
    after = repo.snapshot()
    assert changes(repo.site, before, after) == [
        Change("edited", "modified", 1, 1),
        Change("image", "added", None, None),
        Change("new", "added", 2, 0),
        Change("old", "deleted", 0, 2),
    ]
    assert b"reports" not in patch(repo.site, before, after)
    assert "4 files changed, 3 insertions(+), 3 deletions(-)" in diffstat(repo.site, before, after)
    assert (commits(repo.site, before, after), commits(repo.site, after, after)) == (1, 0)


def test_an_untouched_tree_has_one_id_even_for_snapshots_at_once(repo):
    repo.commit({"a": "1"})
    repo.write({"a": "2", "b": "3"})
    with ThreadPoolExecutor(4) as pool:
        assert len(set(pool.map(snapshots.snapshot, [repo.site] * 4))) == 1


@pytest.mark.parametrize("index", ["core.splitIndex", "core.untrackedCache"])
def test_nothing_in_the_repository_is_written(repo, index):
    repo.git("config", index, "true")
    repo.commit({"a": "1", "stale": "1"})
    os.utime(repo.path / "stale", (1, 1))
    earlier = contents(repo.path / ".git")
    turn = repo.turn({"a": "2", "b/c": "3"})
    assert patch(repo.site, *turn)
    undo(repo.site, *turn)
    prune(repo.site, [], Age(grace_s=-60))
    assert contents(repo.path / ".git") == earlier


def no_commit(repo):
    repo.write({"a": "1"})


def detached(repo):
    repo.commit({"a": "1"})
    repo.git("checkout", "-q", "--detach")


def rebasing(repo):
    repo.commit({"a": "1\n", "reports/r": "1\n"})
    repo.git("branch", "side")
    repo.commit({"a": "2\n", "reports/r": "2\n"})
    repo.git("checkout", "-q", "side")
    repo.commit({"a": "3\n", "reports/r": "3\n"})
    repo.git("rebase", "main", check=False)
    assert "UU a" in repo.git("status", "--short")


def assumed_unchanged(repo):
    repo.commit({"a": "1"})
    repo.git("update-index", "--assume-unchanged", "a")
    repo.write({"a": "private"})


def skipped_in_worktree(repo):
    repo.commit({"a": "1"})
    repo.git("update-index", "--skip-worktree", "a")
    repo.write({"a": "private"})


def sparse(repo):
    repo.commit({"a": "1", "near/b": "2", "far/c": "3"})
    repo.git("sparse-checkout", "set", "--cone", "--sparse-index", "near")
    assert not (repo.path / "far").exists()


def intent_to_add(repo):
    repo.commit()
    repo.write({"a": "1"})
    repo.git("add", "-N", "a")


def unstaged(repo):
    repo.commit({"a": "1"})
    repo.git("rm", "-q", "--cached", "a")


STATES = [no_commit, detached, rebasing, assumed_unchanged, skipped_in_worktree, sparse]


@pytest.mark.parametrize("state", [*STATES, intent_to_add, unstaged])
def test_a_turn_is_seen_and_undone_in_any_state_of_the_repository(repo, state):
    state(repo)
    earlier = contents(repo.path, skip={".phanes"})
    turn = repo.turn({"a": "edited\n", "new": "x"})
    assert repo.changed(*turn) == {"a": "modified", "new": "added"}
    undo(repo.site, *turn)
    assert contents(repo.path, skip={".phanes"}) == earlier


@pytest.mark.parametrize("state", STATES)
def test_a_worktree_starts_from_any_state_of_the_repository(repo, state):
    state(repo)
    worker = repo.worktree("w")
    assert worker.read("a") == repo.read("a")
    assert repo.unmerged("w") == {}
    worker.commit({"a": "edited"})
    assert repo.unmerged("w") == {"a": "modified"}
    repo.git("fsck")


def test_a_project_below_the_root_sees_the_whole_repository(repo):
    repo.commit({"top": "1", "app/a": "1"})
    project = repo.at(repo.path / "app")
    turn = project.turn({"a": "2", "../top": "2", "reports/r": "x"})
    assert project.changed(*turn) == {"app/a": "modified", "top": "modified"}


def test_a_project_that_its_repository_ignores_is_in_none(repo):
    repo.commit({".gitignore": "/scratch\n"})
    with pytest.raises(NoRepository, match="ignores"):
        repo.at(repo.path / "scratch/app").snapshot()


def test_other_repositories_are_named_and_never_entered(repo):
    repo.init(repo.path / "module").commit({"m": "1"})
    repo.commit({"a": "1"})
    repo.init(repo.path / "empty").write({"e": "1"})
    before = repo.snapshot()
    repo.init(repo.path / "clone").commit({"c": "1"})
    repo.write({"a": "2", "module/m": "2"})
    after = repo.snapshot()
    assert repo.changed(before, after) == {"a": "modified", "clone": "added", "module": "modified"}
    undone = undo(repo.site, before, after, force=True)
    assert (undone.paths, undone.skipped) == (["a"], ["clone", "module"])
    assert (repo.read("module/m"), repo.read("clone/c")) == ("2", "1")


def test_any_name_is_listed_patched_and_undone(repo):
    names = ["a b", "new\nline", "*", "[x]?", ":(top)x", "-n", 'q"\\', "cr\r", "日本/語", "\ttab"]
    if sys.platform == "linux":
        names.append(os.fsdecode(b"\xff\xfe"))
    repo.write(dict.fromkeys(names, "old\n"))
    earlier = repo.files()
    turn = repo.turn(dict.fromkeys(names, "new\n"))
    later = repo.files()
    assert len(repo.changed(*turn)) == len(names)
    assert json.dumps(changes(repo.site, *turn), ensure_ascii=False).encode()
    undo(repo.site, *turn)
    assert repo.files() == earlier
    repo.git("apply", stdin=patch(repo.site, *turn))
    assert repo.files() == later


def test_a_large_untracked_file_is_listed_and_never_stored(repo):
    def grow(name):
        with open(repo.path / name, "ab") as file:
            file.truncate(file.tell() + snapshots.MAX_FILE_BYTES + 1)

    repo.write({"grows": "small"})
    for name in ("still", "goes"):
        grow(name)
    before = repo.snapshot()
    for name in ("grows", "comes"):
        grow(name)
    repo.write({"goes": None})
    after = repo.snapshot()
    assert repo.changed(before, after) == {"comes": "added", "goes": "deleted", "grows": "modified"}
    assert patch(repo.site, before, after) == b""
    with pytest.raises(Incomplete, match="comes, goes, grows"):
        undo(repo.site, before, after)
    assert sum(len(data) for _, data in contents(repo.site.store).values()) < 5000


def test_too_much_untracked_data_is_refused_before_any_is_stored(repo, monkeypatch):
    monkeypatch.setattr(snapshots, "MAX_UNTRACKED_BYTES", 10)
    repo.write({"a": "123456", "b": "123456"})
    with pytest.raises(TooLarge):
        repo.snapshot()
    assert contents(repo.site.store) == {}


def test_an_unreadable_file_spoils_nothing_else(repo, monkeypatch):
    repo.commit({"tracked.secret": "1"})
    before = repo.snapshot()
    repo.write({"tracked.secret": "22", "new.secret": "x", "a": "1"})
    for name in ("tracked.secret", "new.secret"):
        (repo.path / name).chmod(0)
    if os.geteuid() == 0:  # who reads anything
        monkeypatch.setattr(os, "access", lambda path, _: os.stat(path).st_mode & 0o400)
    after = repo.snapshot()
    expected = {"a": "added", "new.secret": "added", "tracked.secret": "modified"}
    assert repo.changed(before, after) == expected
    assert undo(repo.site, before, after, force=True).skipped == ["new.secret", "tracked.secret"]


@pytest.mark.parametrize(("old", "new"), [(".env\nbuild/\n", ""), ("", ".env\nbuild/\n")])
def test_a_change_of_what_is_ignored_neither_adds_nor_deletes(repo, old, new):
    repo.write({".gitignore": old, ".env": "key", "build/out": "x"})
    earlier = repo.files()
    turn = repo.turn({".gitignore": new})
    assert repo.changed(*turn) == {".gitignore": "modified"}
    assert patch(repo.site, *turn).count(b"diff --git") == 1
    undo(repo.site, *turn)
    assert repo.files() == earlier


@pytest.mark.parametrize(("old", "new"), [("build/\n", ""), ("", "build/\n")])
def test_a_change_of_what_is_ignored_lists_no_large_file_or_repository(repo, monkeypatch, old, new):
    monkeypatch.setattr(snapshots, "MAX_FILE_BYTES", 10)
    repo.write({".gitignore": old, "build/large": "x" * 11})
    repo.init(repo.path / "build/clone").commit({"c": "1"})
    assert repo.changed(*repo.turn({".gitignore": new})) == {".gitignore": "modified"}


def test_a_file_deleted_from_a_folder_that_the_turn_ignores_is_listed(repo, monkeypatch):
    monkeypatch.setattr(snapshots, "MAX_FILE_BYTES", 10)
    repo.write({"build/large": "x" * 11, "build/small": "x", "build/stays": "x"})
    turn = repo.turn({".gitignore": "build/\n", "build/large": None, "build/small": None})
    deleted = dict.fromkeys(["build/large", "build/small"], "deleted")
    assert repo.changed(*turn) == {".gitignore": "added", **deleted}


def test_undo_deletes_nothing_from_a_folder_that_was_there_and_ignored(repo):
    repo.write({".gitignore": "old/\nnew/\n", "old/still": "1", "old/rewritten": "1"})
    before = repo.snapshot()
    repo.write({"old/rewritten": None})
    repo.write({".gitignore": "", "old/rewritten": "2", "old/made": "2", "new/made": "2"})
    after = repo.snapshot()
    assert repo.changed(before, after) == {".gitignore": "modified", "new/made": "added"}
    undo(repo.site, before, after)
    assert set(repo.files()) == {".gitignore", "old/still", "old/rewritten", "old/made"}


def test_the_users_settings_and_variables_change_nothing(repo, tmp_path):
    repo.commit({"a": lines(l4=""), ".gitattributes": "* diff=odd\n"})
    turn = repo.turn({"a": lines(l3="x", l4=""), "l": Link("a")})
    plain = patch(repo.site, *turn)
    trap = tmp_path / "hooks/post-index-change"
    trap.parent.mkdir()
    trap.write_text(f"#!/bin/sh\ntouch '{tmp_path}/sprung'\n")
    trap.chmod(0o755)
    for hook in ("post-checkout", "reference-transaction"):
        (trap.parent / hook).symlink_to(trap)
    with open(tmp_path / ".gitconfig", "a") as config:
        config.write(
            f"[core]\nhooksPath={trap.parent}\nfsmonitor={trap}\npager={trap}\n"
            f"[diff]\nexternal={trap}\nnoprefix=true\ncontext=0\nsuppressBlankEmpty=true\n"
            f'[diff "odd"]\ntextconv={trap}\ncommand={trap}\n[color]\nui=always\n'
            f"[status]\nshowUntrackedFiles=no\n[commit]\ngpgSign=true\n[gpg]\nprogram={trap}\n"
        )
    names = ["DIR", "INDEX_FILE", "WORK_TREE", "OBJECT_DIRECTORY", "COMMON_DIR", "EXTERNAL_DIFF"]
    variables = {f"GIT_{name}": str(trap) for name in names} | {"GIT_DIFF_OPTS": "-u0"}
    repo.site = repo.site._replace(env=repo.site.env | variables)
    assert repo.snapshot() == turn[1]
    assert patch(repo.site, *turn) == plain
    assert repo.worktree("w").files() == repo.files()
    assert undo(repo.site, *turn).paths == ["a", "l"]
    assert not (tmp_path / "sprung").exists()


def test_a_snapshot_survives_an_amend_a_gc_and_a_move(repo, tmp_path):
    repo.commit({"clean": "1", "staged": "1"})
    repo.write({"staged": "2", "untracked": "1"})
    repo.git("add", "staged")
    earlier = repo.files()
    turn = repo.turn({"clean": "3", "staged": "3", "untracked": "3"})
    repo.git("commit", "-qa", "--amend", "-m", "again")
    repo.git("gc", "-q", "--prune=now")
    moved = repo.at(repo.path.rename(tmp_path / "moved"))
    undo(moved.site, *turn)
    assert moved.files() == earlier


def test_pruning_keeps_what_is_wanted_and_what_is_recent(repo):
    repo.git("config", "core.autocrlf", "true")
    repo.write({"d/a": "1\r\n"})
    repo.worktree("w").write({"b": "1"})
    repo.write({"d/a": "2\r\n"})
    kept = repo.turn({"d/a": "3\r\n"})
    _, dropped = repo.turn({"noise": random.Random(0).randbytes(50_000)})
    assert prune(repo.site, kept, Age()).garbage == []
    assert prune(repo.site, kept, Age(grace_s=-60)).garbage[-1].bytes > 50_000
    with pytest.raises(Gone):
        changes(repo.site, kept[0], dropped)
    saved = undo(repo.site, *kept).saved.folder
    assert (repo.read("d/a"), repo.unmerged("w")) == ("2\r\n", {"b": "added"})
    prune(repo.site, kept, Age(grace_s=-60))
    assert os.path.exists(saved)
    prune(repo.site, kept, Age(saved_before=float("inf")))
    assert not os.path.exists(saved)


@pytest.mark.parametrize(
    ("script", "error", "words"),
    [
        (None, GitUnusable, "can't be run"),
        ("echo git version 2.20.1; exit 129", GitUnusable, "2.38 or newer"),
        ("/bin/sleep 600", TooSlow, "longer than 0.2 s"),
    ],
)
def test_a_missing_old_or_slow_git_is_said_plainly(repo, tmp_path, script, error, words):
    if script:
        (tmp_path / "git").write_text(f"#!/bin/sh\n{script}\n")
        (tmp_path / "git").chmod(0o755)
    limit = 0.2 if error is TooSlow else 60
    with pytest.raises(error, match=words):
        snapshots.snapshot(repo.site._replace(env={"PATH": str(tmp_path)}, timeout_s=limit))
