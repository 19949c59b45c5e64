"""A kill at any step of an undo, a merge or their recovery loses nothing."""

import errno
import itertools
import os
import signal
from concurrent.futures import ThreadPoolExecutor
from pathlib import Path

import pytest

from bridge.git import journal, worktrees
from bridge.git.errors import TooSlow
from bridge.git.undo import undo
from bridge.git.untold import take_untold
from bridge.git.user_files import UserFiles
from tests.git.repos import Link, contents

pytestmark = pytest.mark.long

START = {"edited": "1", "file": "2", "dir/a": "3", "link": Link("dir")}
EDITS = {"edited": "4", "file/b": "5", "dir": "6", "link/a": "7"}


def killed_at(step, action, how=signal.SIGKILL):
    """Whether a child was killed before that change to the user's files or the journal."""
    child = os.fork()
    if child:
        code = os.waitstatus_to_exitcode(os.waitpid(child, 0)[1])
        assert code in (0, -how)
        return code != 0
    steps = itertools.count()

    def deadly(call):
        def counted(path, *args, **options):
            is_private = "dir_fd" in options or ".phanes/bridge" in path
            matters = call.__name__ == "rename" or path.endswith("/journal") or not is_private
            if matters and next(steps) == step:
                os.kill(os.getpid(), how)
            return call(path, *args, **options)

        return counted

    try:
        for name in ("rename", "mkdir", "rmdir", "unlink"):
            setattr(os, name, deadly(getattr(os, name)))
        action()
        os._exit(0)
    finally:
        os._exit(1)


def survives_every_kill(repo, action, observe, stride=1):
    """Kill it at each step in turn, until it has taken effect. Gives the number of steps."""
    earlier = observe()
    step = 0
    while observe() == earlier:
        assert killed_at(step, action) or stride > 1
        killed_at(step // 2, lambda: journal.recover(repo.site.store))
        journal.recover(repo.site.store)
        step += stride
    return step


def test_a_killed_undo_is_whole_or_not_at_all(repo):
    repo.write(START)
    earlier = repo.files()
    turn = repo.turn(EDITS)
    assert survives_every_kill(repo, lambda: undo(repo.site, *turn), repo.files) > 8
    assert repo.files() == earlier


def test_a_killed_merge_is_whole_or_not_at_all(repo):
    """The journal is the one that the undo is tested on at every step."""
    repo.write(START)
    worker = repo.worktree("w")
    worker.write(EDITS)
    repo.write({"ours/c": "8"})
    expected = worker.files() | {"ours/c": repo.files()["ours/c"]}

    def observe():
        return repo.files(), worker.files(), contents(f"{repo.site.store}/worktrees")

    assert survives_every_kill(repo, lambda: repo.merge("w"), observe, stride=3) > 12
    assert (repo.files(), worker.files(), repo.unmerged("w")) == (expected, expected, {})


def test_an_edit_made_after_the_kill_survives_recovery_in_a_moved_project(repo, tmp_path):
    repo.write({"a": "old", "b": "old"})
    turn = repo.turn({"a": "new", "b": "new"})
    assert killed_at(3, lambda: undo(repo.site, *turn))
    moved = repo.at(repo.path.rename(tmp_path / "moved"))
    moved.write({"a": "edited meanwhile"})
    journal.recover(moved.site.store)
    assert (moved.read("a"), moved.read("b")) == ("edited meanwhile", "new")
    (kept,) = Path(moved.site.store).glob("saved/*/files/a")
    assert kept.read_text() == "new"
    assert not Path(moved.site.store, "journal").exists()
    (note,) = take_untold(moved.site.store)
    assert note.endswith(f" {kept.parents[1]}: files/a")
    assert list(take_untold(moved.site.store)) == []


@pytest.mark.parametrize("how", [signal.SIGTERM, signal.SIGHUP])
def test_a_signal_rolls_back_at_once(repo, how):
    turn = repo.turn({"a": "new", "b": "new"})
    later = repo.files()
    assert killed_at(1, lambda: undo(repo.site, *turn), how)
    assert (repo.files(), list(take_untold(repo.site.store))) == (later, [])


def test_any_command_can_replace_files_and_have_them_saved(repo):
    repo.write({"a": "old", "folder/b": "old"})
    (repo.path / "a").chmod(0o600)
    earlier = repo.files()
    with journal.exclusive(repo.site.store, 0):
        files = UserFiles(repo.site.store, "test")
        files.write(str(repo.path / "a"), b"new", saved_as="a")
        files.remove(str(repo.path / "folder"), saved_as="folder")
        saved = files.commit()
    assert (repo.files(), contents(saved.folder)) == ({"a": (0o600, b"new")}, earlier)


def test_a_failing_disk_leaves_all_as_it_was(repo, monkeypatch):
    repo.write(START)
    turn = repo.turn(EDITS)
    later, calls, rename = repo.files(), itertools.count(), os.rename

    def failing(old, new):
        if next(calls) == 6:
            raise OSError(errno.ENOSPC, "No space left on device")
        rename(old, new)

    monkeypatch.setattr(os, "rename", failing)
    with pytest.raises(OSError, match="No space"):
        undo(repo.site, *turn)
    assert repo.files() == later


def test_a_turn_does_not_wait_for_the_merge_of_another_worktree(repo):
    worker = repo.worktree("w")
    with journal.exclusive(repo.site.store, 0):
        site = worktrees.site_of(repo.site._replace(timeout_s=0), repo.place("w"))
    assert site.folder == str(worker.path)


def test_undos_take_turns(repo):
    turn = repo.turn({"a": "1"})
    with journal.exclusive(repo.site.store, 0), pytest.raises(TooSlow, match="still running"):
        undo(repo.site._replace(timeout_s=0), *turn)
    with ThreadPoolExecutor(3) as pool:
        undone = list(pool.map(lambda _: undo(repo.site, *turn).paths, range(3)))
    assert sorted(undone) == [[], [], ["a"]]
