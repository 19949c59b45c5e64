"""Undo takes back only what is the turn's own, and refuses when it can't tell or can't finish."""

import os
import time
from pathlib import Path

import pytest

from bridge.git import errors
from bridge.git.attribution import Activity, attribute
from bridge.git.combine_changes import combine
from bridge.git.undo import undo
from tests.support.file_times import wait_for_the_file_clock


def turn(repo, files, written=None, **facts):
    """`written` maps the paths that file tools wrote to whether they were new."""
    before, started_at = repo.snapshot(), time.time()
    wait_for_the_file_clock()
    files() if callable(files) else repo.write(files)
    tools = {str(repo.path / name): is_new for name, is_new in (written or {}).items()}
    activity = Activity(started_at, tools, ran_commands=written is None, **facts)
    return before, attribute(repo.site, before, repo.snapshot(), activity)


def aged(repo, *names):
    for name in names:
        os.utime(repo.path / name, (1, 1))


def test_an_ignored_file_counts_in_a_folder_that_only_has_the_name_of_a_build_folder(repo):
    repo.commit({"src/build/code": "1", "dist/.keep": "", ".gitignore": ".env\ndist/*\n!.keep\n"})
    repo.write({"src/build/.env": "mine", "dist/app": "1"})
    with pytest.raises(errors.Incomplete, match=r"of src/build/\.env$"):
        undo(repo.site, *turn(repo, {"src/build/.env": "worker", "dist/app": "2"}))


def test_without_a_command_only_the_tools_files_are_taken_back(repo):
    repo.commit({"a": "1", "mine": "1", ".gitignore": "*.tmp\n"})
    edits = {"a": "2", "made.tmp": "2", "mine": "2", "my-new": "2"}
    undone = undo(repo.site, *turn(repo, edits, {"a": False, "made.tmp": True}), force=True)
    assert (undone.paths, undone.others) == (["a", "made.tmp"], ["mine", "my-new"])
    assert [repo.read(name) for name in ("a", "mine", "my-new")] == ["1", "2", "2"]
    assert Path(undone.saved.folder, "made.tmp").exists()


@pytest.mark.parametrize("facts", [{"written": {}, "has_hooks": True}, {"last_seen": 1.0}])
def test_changes_that_may_be_the_users_need_force(repo, facts):
    repo.commit({"a": "1", "b": "1"})
    span = turn(repo, {"a": "2", "b": None}, **facts)
    with pytest.raises(errors.UnknownAuthor, match=r"a, b$"):
        undo(repo.site, *span)
    assert undo(repo.site, *span, force=True).saved.paths == ["a"]


def test_an_edit_between_two_launches_needs_force(repo):
    first = turn(repo, {"a": "worker\n", "b": "1"})
    repo.write({"a": "worker\nmine\n"})
    second = turn(repo, {"a": "worker\nmine\nagain\n"})
    with pytest.raises(errors.UnknownAuthor, match=r"written a$"):
        undo(repo.site, *combine(repo.site, first, second))


@pytest.mark.parametrize(
    ("source", "error"), [(".env", errors.Incomplete), ("data/raw", errors.UnknownAuthor)]
)
def test_a_file_that_was_moved_out_of_the_ignored_ones_is_not_deleted(repo, source, error):
    repo.write({".gitignore": ".env\ndata/\n", ".env": "key", "data/raw": "key", "data/b": ""})
    aged(repo, ".env", "data/raw")
    span = turn(repo, lambda: (repo.path / source).rename(repo.path / "moved"))
    with pytest.raises(error):
        undo(repo.site, *span)
    assert repo.read("moved") == "key"


@pytest.mark.parametrize("written", [{".env": False, "a": True}, None])
def test_an_overwritten_ignored_file_is_named(repo, written):
    repo.write({".gitignore": ".env\n", ".env": "key"})

    def work():
        repo.write({".env": "", "a": "1"})
        os.utime(repo.path / ".env", (time.time() + 1,) * 2)  # a real turn outlasts a clock tick

    span = turn(repo, work, written)
    with pytest.raises(errors.Incomplete, match=r"of \.env$"):
        undo(repo.site, *span)
    undone = undo(repo.site, *span, force=True)
    assert (undone.paths, undone.skipped) == (["a"], [".env"])


def test_caches_and_renames_are_no_reason_to_refuse(repo):
    repo.commit({".gitignore": "__pycache__/\n.coverage\n.env\n", "old": "1"})
    repo.write({"__pycache__/a.pyc": "1", ".coverage": "1", ".env": "key"})
    aged(repo, "old", ".env")

    def work():
        repo.write({"__pycache__": None, ".coverage": "2"})
        repo.git("mv", "old", "new")

    assert undo(repo.site, *turn(repo, work)).paths == ["new", "old"]


def test_an_ignored_file_that_an_older_one_replaced_is_named(repo):
    repo.write({".gitignore": ".env\n", ".env": "key", "example": "no key"})
    aged(repo, ".env", "example")
    span = turn(repo, lambda: (repo.path / "example").replace(repo.path / ".env"))
    with pytest.raises(errors.Incomplete, match=r"\.env$"):
        undo(repo.site, *span)


def test_a_file_that_a_turn_overwrote_and_made_ignored_comes_back(repo):
    repo.write({"notes": "mine", "untouched": "mine"})
    earlier = repo.files()
    span = turn(repo, {"notes": "worker", ".gitignore": "notes\nuntouched\n"})
    assert undo(repo.site, *span).paths == [".gitignore", "notes"]
    assert repo.files() == earlier
