"""Undo gives back every byte, or changes nothing."""

import tracemalloc

import pytest

from bridge.git.errors import InTheWay
from bridge.git.undo import undo
from bridge.git.undo_merge import undo_merge
from tests.git.repos import Link, contents, lines

pytestmark = pytest.mark.long


def test_undo_restores_modes_links_and_swaps_and_may_be_repeated(repo):
    repo.commit({"file": "1", "dir/a": "2", "tool": "3", "link": Link("file"), "real/a": "4"})
    repo.commit({"private": "5"})
    repo.write({"key": "6"})
    for name in ("key", "private"):
        (repo.path / name).chmod(0o600)
    earlier = repo.files()
    before = repo.snapshot()
    repo.write({"file/x/y": "a", "dir": "b", "link": Link("tool"), "real": Link("file")})
    repo.write({"key": None, "private": "c", "fresh/deep/z": "d", "file/a": "e"})
    (repo.path / "tool").chmod(0o755)
    later, after = repo.files(), repo.snapshot()
    saved = undo(repo.site, before, after).saved.folder
    assert repo.files() == earlier
    assert not (repo.path / "fresh").exists()
    assert contents(saved) == later
    assert undo(repo.site, before, after)[:2] == ([], None)


def test_dirty_and_untracked_files_keep_their_line_endings(repo):
    repo.git("config", "core.autocrlf", "true")
    repo.commit({"clean": "a\r\n", "dirty": "a\r\n", "staged": "a\r\n"})
    repo.write({"dirty": "b\nc\r\n", "staged": "s\n", "untracked": "d\n", "endings": "e\n"})
    repo.git("add", "staged")
    repo.git("config", "core.safecrlf", "true")
    earlier = repo.files()
    edits = dict.fromkeys(["clean", "dirty", "staged", "untracked"], "x\n")
    undo(repo.site, *repo.turn(edits | {"endings": "e\r\n"}))
    assert repo.files() == earlier


def test_what_a_filter_drops_comes_back_and_is_defended(repo):
    repo.git("config", "filter.lossy.clean", "sed -e /output/d -e s/body/pointer/")
    repo.git("config", "filter.lossy.smudge", "sed s/pointer/body/")
    repo.commit({".gitattributes": "*.nb filter=lossy\n", "clean.nb": "body\n", "dirty.nb": "1\n"})
    repo.write({"dirty.nb": "2\noutput\n"})
    earlier = repo.files()
    turn = repo.turn({"clean.nb": "3\n", "dirty.nb": "3\n"})
    repo.write({"dirty.nb": "3\nlater output\n"})
    with pytest.raises(InTheWay):
        undo(repo.site, *turn)
    undo(repo.site, *turn, force=True)
    assert repo.files() == earlier


def test_a_clean_file_comes_back_under_the_earlier_attributes(repo):
    repo.commit({"a": "1\n"})
    earlier = repo.files()
    undo(repo.site, *repo.turn({".gitattributes": "* text eol=crlf\n", "a": "2\r\n"}))
    assert repo.files() == earlier


@pytest.mark.parametrize(
    ("later", "named"),
    [
        ({"a": lines(l1="turn", l20="later")}, ["a"]),
        ({"a": None}, ["a"]),
        ({"new": "later"}, ["new"]),
        ({"gone/x.log": "ignored"}, ["gone/x.log"]),
        ({"dir": Link("other")}, ["dir"]),
        ({"gone": "ignored", ".gitignore": "gone\n"}, ["gone"]),
    ],
)
def test_later_edits_stop_an_undo_and_a_forced_one_saves_them(repo, later, named):
    repo.write({"a": lines(), "gone": "1", "dir/b": "2", "other/b": "3", ".gitignore": "*.log\n"})
    earlier = repo.files()
    turn = repo.turn({"a": lines(l1="turn"), "new": "x", "gone": None, "dir/b": None})
    repo.write(later)
    edited = repo.files()
    with pytest.raises(InTheWay) as refusal:
        undo(repo.site, *turn)
    assert (refusal.value.paths, repo.files()) == (named, edited)
    saved = contents(undo(repo.site, *turn, force=True).saved.folder)
    assert repo.files() == earlier | {".gitignore": edited[".gitignore"]}
    assert edited.items() <= (repo.files() | saved).items()


def test_later_edits_to_other_files_and_the_turns_commit_stay(repo):
    repo.commit({"a": "1", "b": "1"})
    before = repo.snapshot()
    repo.commit({"a": "2"})
    after, head = repo.snapshot(), repo.git("rev-parse", "HEAD")
    repo.write({"b": "later"})
    undo(repo.site, before, after)
    assert (repo.read("a"), repo.read("b"), repo.git("rev-parse", "HEAD")) == ("1", "later", head)


def test_a_clean_file_that_git_never_converted_keeps_its_line_ends(repo):
    repo.git("config", "core.autocrlf", "true")
    repo.commit({"unix": "a\n", "dos": "a\r\n"})
    earlier = repo.files()
    undo(repo.site, *repo.turn({"unix": None, "dos": None}))
    assert repo.files() == earlier


def test_undo_and_merge_never_hold_a_whole_file_in_memory(repo):
    size = 9 * 2**20
    repo.commit({"a": "1"})
    repo.write({"data": bytes(size)})
    worker = repo.worktree("w")
    turn = worker.turn({"data": bytes(size + 1)})
    tracemalloc.start()
    try:
        repo.merge("w")
        merged_size = (repo.path / "data").stat().st_size
        undo(worker.site, *turn)
        undo_merge(repo.site, "w")
        peak = tracemalloc.get_traced_memory()[1]
    finally:
        tracemalloc.stop()
    sizes = [(folder.path / "data").stat().st_size for folder in (worker, repo)]
    assert (merged_size, sizes) == (size + 1, [size, size])
    assert peak < size / 3
