"""A merge brings in the worker's work, whole, and loses nothing of the user's."""

import json
import os
import stat
from pathlib import Path

import pytest

from bridge.git import errors, snapshots, worktree_notes
from bridge.git.catch_up import catch_up
from bridge.git.gc import Age, prune
from bridge.git.merge import try_in_worktree
from bridge.git.remove_worktree import remove
from bridge.git.undo import undo
from bridge.git.undo_merge import undo_merge
from tests.git.repos import Link, contents, lines

pytestmark = pytest.mark.long


def tidy(worker):
    worker.git("checkout", "--", ".")
    worker.git("clean", "-fdq")


def set_up(repo, worker, files):
    worktree_notes.begin_setup(repo.site, repo.place("w"))
    worker.write(files)
    worktree_notes.end_setup(repo.site, repo.place("w"))


@pytest.mark.parametrize("made_by_an_earlier_release", [False, True])
def test_what_the_worker_only_discarded_stays_and_is_named(repo, made_by_an_earlier_release):
    repo.commit({"edited": "1", "both": lines(), "deleted": "1", "third": "1"})
    mine = {"edited": "mine", "both": lines(l1="mine"), "deleted": None, "new/file": "mine"}
    repo.write(mine)
    worker = repo.worktree("w")
    if made_by_an_earlier_release:
        for folder, fields in (("worktrees", 4), ("snapshots", 5)):
            for record in Path(repo.site.store, folder).iterdir():
                record.write_text(json.dumps(json.loads(record.read_text())[:fields]))
    tidy(worker)
    assert repo.unmerged("w") == {}
    worker.commit({"third": "2", "both": lines(l20="worker")})
    merged = repo.merge("w", force=True)
    assert (merged.kept, merged.saved) == (sorted(mine), None)
    texts = {name: data.decode() for name, (_, data) in repo.files().items()}
    both = lines(l1="mine", l20="worker")
    assert texts == {"edited": "mine", "new/file": "mine", "third": "2", "both": both}
    assert worker.files() == repo.files()


def test_moving_the_users_uncommitted_work_is_ordinary_work(repo):
    repo.commit({"a": lines()})
    repo.write({"a": lines(l1="1\nmine"), "draft": lines(l2="draft")})
    worker = repo.worktree("w")
    worker.write({"a": lines(l20="20\nmine"), "draft": None, "final": lines(l2="draft")})
    work = worker.files()
    assert (repo.merge("w").kept, repo.files()) == ([], work)


def test_after_a_merge_a_worker_can_delete_its_own_work_but_not_tidy_it_away(repo):
    repo.commit({"a": "1"})
    worker = repo.worktree("w")
    worker.write({"one": "1", "two": "2"})
    repo.commit({"a": "committed later"})
    repo.merge("w")
    worker.write({"one": None, "a": "1"})
    assert (repo.merge("w").kept, set(repo.files())) == (["a"], {"a", "two"})
    tidy(worker)
    worktree_notes.note_turn(repo.site, repo.place("w"), [], tidied=True)
    assert repo.unmerged("w") == {}


@pytest.mark.parametrize(
    ("at_spawn", "later", "expected"),
    [
        ({}, {"l20": "mine"}, {"l20": "mine"}),
        ({"l19": "dirty"}, {"l19": "dirty", "l10": "mine"}, {"l19": "dirty", "l10": "mine"}),
        ({"l19": "x"}, {"l19": "x", "l20": "mine"}, {"l19": "x", "l20": "mine"}),
        ({"l19": "x"}, {"l19": "mine"}, {"l19": "mine"}),
    ],
)
def test_a_forced_undo_in_the_worktree_takes_no_line_of_the_users(repo, at_spawn, later, expected):
    repo.commit({"a": lines()})
    repo.write({"a": lines(**at_spawn)})
    worker = repo.worktree("w")
    turn = worker.turn({"a": lines(l1="worker", **at_spawn)})
    repo.write({"a": lines(**later)})
    repo.merge("w")
    undo(worker.site, *turn, force=True)
    repo.merge("w")
    assert repo.read("a") == lines(**expected)


def test_what_the_setup_writes_is_never_work_and_stays_in_the_worktree(repo):
    repo.commit({".gitignore": "node_modules/\n", "lock": lines(), "other.lock": lines()})
    repo.write({"node_modules/pkg": "1"})
    worker = repo.worktree("w")
    output = {"lock": lines(l1="setup"), "other.lock": lines(l1="setup"), "made": "1"}
    set_up(repo, worker, output | {"node_modules": Link(repo.path / "node_modules")})
    assert repo.unmerged("w") == {}
    worker.write({"other.lock": lines(l1="setup", l20="worker")})
    prepared = worker.files()
    assert [change.path for change in repo.merge("w").changes] == ["other.lock"]
    assert (repo.read("other.lock"), worker.files()) == (lines(l20="worker"), prepared)
    repo.write({"lock": lines(l1="setup")})
    prune(repo.site, [], Age(grace_s=-60))
    assert repo.merge("w")[:2] == ([], None)
    assert remove(repo.site, repo.place("w")) is None
    assert (repo.read("lock"), repo.read("node_modules/pkg")) == (lines(l1="setup"), "1")


def test_a_merge_never_replaces_an_ignored_folder(repo):
    repo.commit({".gitignore": "node_modules/\ndata/\n"})
    repo.write({"node_modules/pkg": "1", "data/set": "1"})
    links = {"node_modules": Link(repo.path / "node_modules"), "data": Link("elsewhere")}
    repo.worktree("w").write(links)
    with pytest.raises(errors.IgnoredFolder, match=r"folder data$"):
        repo.merge("w", force=True)


def test_a_merge_is_whole_or_refused(repo, monkeypatch):
    monkeypatch.setattr(snapshots, "MAX_FILE_BYTES", 10)
    repo.commit({"old": "x" * 11, ".gitignore": "*.env\n"})
    worker = repo.worktree("w")
    worker.write({"old": None, "renamed": "x" * 11, "large": "y" * 11, "new.env": "1"})
    worktree_notes.note_turn(repo.site, repo.place("w"), ["new.env"], tidied=False)
    repo.init(worker.path / "nested")
    earlier = repo.files()
    with pytest.raises(errors.Incomplete, match=r"of nested$"):
        repo.merge("w")
    assert repo.files() == earlier
    worker.write({"nested": None})
    repo.merge("w")
    assert (set(repo.files()), repo.unmerged("w")) == (
        {".gitignore", "renamed", "large", "new.env"},
        {},
    )
    undo_merge(repo.site, "w")
    assert repo.files() == earlier


@pytest.mark.parametrize(
    ("command", "words"),
    [("switch -q side", "based on main, and you are now on side"), ("rebase side", "a rebase")],
)
def test_another_branch_needs_force(repo, command, words):
    repo.commit({"a": "1"})
    repo.git("switch", "-qc", "side")
    repo.commit({"a": "2"})
    repo.git("switch", "-q", "main")
    repo.commit({"a": "3"})
    repo.worktree("w").write({"new": "1"})
    repo.git(*command.split(), check=False)
    with pytest.raises(errors.OtherBranch, match=words):
        repo.merge("w")
    assert [change.path for change in repo.merge("w", force=True).changes] == ["new"]


def test_content_that_a_filter_hides_is_kept_or_in_the_way(repo):
    repo.git("config", "filter.lossy.clean", "sed /output/d")
    repo.commit({".gitattributes": "*.nb filter=lossy\n", "a.nb": "1\n", "b.nb": "1\noutput\n"})
    worker = repo.worktree("w")
    worker.write({"a.nb": "2\n", "b.nb": worker.read("b.nb") + "2\n"})
    repo.commit({"a.nb": "1\nmy output\n"})
    with pytest.raises(errors.InTheWay, match=r"in a\.nb$"):
        repo.merge("w")
    saved = repo.merge("w", force=True).saved
    assert (saved.paths, Path(saved.folder, "a.nb").read_text()) == (["a.nb"], "1\nmy output\n")
    assert repo.read("b.nb") == "1\noutput\n2\n"


def test_work_that_the_user_discarded_is_saved_when_the_worktree_loses_it(repo):
    repo.commit({"a": "1\n"})
    repo.write({"draft": "first\n"})
    repo.worktree("w").commit({"a": "work\n", "new": "more\n"})
    assert repo.merge("w").saved is None
    tidy(repo)
    saved = repo.merge("w").saved
    texts = {os.path.basename(name): data for name, (_, data) in contents(saved.folder).items()}
    assert texts == {"a": b"work\n", "new": b"more\n"}


def test_a_worktree_survives_the_pruning_of_an_old_stash(repo):
    repo.commit({"dir/a": "1", "b": "1"})
    repo.write({"dir/a": "mine"})
    repo.git("stash", "-q")
    repo.git("stash", "pop", "-q")
    repo.worktree("w").write({"b": "2"})
    repo.write({"dir/a": "mine again"})
    repo.git("gc", "-q", "--prune=now")
    repo.merge("w")
    assert (repo.read("dir/a"), repo.read("b")) == ("mine again", "2")


@pytest.mark.parametrize(("autocrlf", "end"), [("true", "\n"), ("input", "\r\n")])
def test_a_clean_file_keeps_its_line_ends(repo, autocrlf, end):
    def text(**changed):
        return lines(**changed).replace("\n", end)

    repo.git("config", "core.autocrlf", autocrlf)
    repo.commit({"one": text(), "both": text()})
    worker = repo.worktree("w")
    assert worker.files() == repo.files()
    worker.write({"one": text(l1="worker"), "both": text(l1="worker")})
    repo.commit({"both": text(l20="mine")})
    assert repo.merge("w").saved is None
    assert (repo.read("one"), repo.read("both")) == (
        text(l1="worker"),
        text(l1="worker", l20="mine"),
    )


def test_a_private_folder_stays_private(repo):
    def mode(folder, name):
        return stat.S_IMODE((folder.path / name).stat().st_mode)

    repo.commit({"keys/a": "1"})
    (repo.path / "keys").chmod(0o700)
    undo(repo.site, *repo.turn({"keys": None}))
    worker = repo.worktree("w")
    worker.write({"more/b": "2"})
    (worker.path / "more").chmod(0o700)
    repo.merge("w")
    assert (mode(repo, "keys"), mode(worker, "keys"), mode(repo, "more")) == (0o700,) * 3


def test_an_undone_merge_is_unmerged_again_and_follows_the_rules_of_undo(repo):
    repo.commit({"a": lines(), "gone": "1", ".gitignore": "local\n"})
    worker = repo.worktree("w")
    worker.write({"a": lines(l1="worker"), "gone": None, "new": "1", "local": "worker's"})
    worker.git("add", "--force", "local")
    repo.write({"a": lines(l20="mine"), "local": "mine"})
    earlier, work = repo.files(), repo.unmerged("w")
    repo.merge("w", force=True)
    merged = repo.files()
    repo.write({"new": "edited later"})
    with pytest.raises(errors.InTheWay, match=r"in new$"):
        undo_merge(repo.site, "w")
    assert undo_merge(repo.site, "w", force=True).saved.paths == ["new"]
    assert (repo.files(), repo.unmerged("w").keys()) == (earlier, work.keys())
    with pytest.raises(errors.NoMerge):
        undo_merge(repo.site, "w")
    repo.merge("w")
    assert repo.files() == merged


def test_work_that_already_had_the_users_change_merges_again_after_an_undo(repo):
    repo.commit({"a": lines()})
    repo.worktree("w").write({"a": lines(l1="both", l20="worker")})
    repo.write({"a": lines(l1="both")})
    repo.merge("w")
    undo_merge(repo.site, "w")
    assert (repo.merge("w").kept, repo.read("a")) == ([], lines(l1="both", l20="worker"))


def test_a_commit_in_a_worktree_is_no_copy_of_what_an_undo_replaces(repo):
    repo.commit({"a": "1", "b": "1"})
    repo.write({"b": "dirty"})
    worker = repo.worktree("w")
    turn = worker.turn({"a": "worker", "b": "1"})
    worker.commit({"a": "mine"})
    saved = undo(worker.site, *turn, force=True).saved
    assert contents(saved.folder) == {"a": (0o644, b"mine")}


def test_a_forced_undo_of_a_merge_saves_a_later_edit_that_the_worktree_has_too(repo):
    repo.commit({"a": lines()})
    repo.worktree("w").write({"a": lines(l1="worker"), "b": "worker"})
    repo.merge("w")
    repo.write({"a": lines(l1="worker", l20="mine")})
    repo.merge("w")
    assert undo_merge(repo.site, "w", force=True).saved.paths == ["a"]


def test_what_the_worker_writes_in_place_of_discarded_lines_is_a_conflict(repo):
    repo.commit({"a": "1\n", "b": "1\n"})
    repo.write({"a": "1\nmine\n", "b": "1\nmine\nmore\n", "new": "mine\n"})
    worker = repo.worktree("w")
    tidy(worker)
    worker.write({"a": "1\nworker\n", "b": "1\nmine\nedited\n", "new": "worker\n"})
    worktree_notes.note_turn(repo.site, repo.place("w"), [], tidied=True)
    with pytest.raises(errors.Conflict):
        repo.merge("w", force=True)
    assert repo.resolve("w") == ["a", "new"]
    assert {"mine", "worker"} <= set(worker.read("a").split())
    worker.write({"a": "1\nmine\nworker\n", "new": "mine\nworker\n"})
    repo.merge("w")
    assert [repo.read(name) for name in ("a", "b")] == ["1\nmine\nworker\n", "1\nmine\nedited\n"]


def test_a_file_that_one_side_renames_and_the_other_edits_keeps_its_form(repo):
    repo.git("config", "core.autocrlf", "true")
    repo.commit({"old": lines()})
    (repo.path / "old").chmod(0o600)
    worker = repo.worktree("w")
    (worker.path / "old").rename(worker.path / "new")
    repo.write({"old": lines(l1="mine")})
    repo.merge("w")
    assert repo.files() == worker.files() == {"new": (0o600, lines(l1="mine").encode())}


def test_a_fork_merges_the_ignored_file_that_its_source_added(repo):
    repo.commit({".gitignore": "*.local\n"})
    source = repo.worktree("w")
    source.write({"k.local": "work"})
    source.git("add", "--force", "k.local")
    repo.worktree("fork", source=repo.place("w"))
    assert [change.path for change in repo.merge("fork").changes] == ["k.local"]


@pytest.mark.parametrize("name", ["w", "fork"])
@pytest.mark.parametrize("command", ["merge side", "rebase side", "stash apply side"])
def test_the_markers_of_the_workers_own_git_command_are_a_conflict(repo, command, name):
    example = "<<<<<<< HEAD\n=======\n>>>>>>> side\n"
    repo.commit({"a": "1\n"})
    start, worker = repo.git("rev-parse", "HEAD").strip(), repo.worktree("w")
    repo.write({"a": "side\n"})
    repo.git("branch", "side", repo.git("stash", "create").strip())
    tidy(repo)
    worker.commit({"a": "worker\n"})
    worker.git(*command.split(), check=False)
    worker.write({"example": example})
    if name == "fork":
        worker = repo.worktree(name, source=repo.place("w"))
    with pytest.raises(errors.Unresolved, match=r"in a$"):
        repo.merge(name, force=True)
    with pytest.raises(errors.Unresolved, match=r"in a$"):
        catch_up(repo.site, repo.place(name), start)
    worker.write({"a": "both\n"})
    repo.merge(name)
    assert (repo.read("a"), repo.read("example")) == ("both\n", example)


@pytest.mark.parametrize("command", ["merge", "undo"])
def test_an_edit_that_git_does_not_notice_is_saved(repo, command):
    def write_with_old_time(text):
        repo.write({"a": text})
        os.utime(repo.path / "a", (1e9, 1e9))

    repo.git("config", "core.trustctime", "false")
    repo.git("config", "core.checkStat", "minimal")
    repo.commit({"a": "first\n"})
    before = repo.snapshot()
    write_with_old_time("clean\n")
    repo.commit()
    after = repo.snapshot()
    repo.worktree("w").write({"a": "worker\n"})
    write_with_old_time("yours\n")
    done = repo.merge("w") if command == "merge" else undo(repo.site, before, after)
    assert contents(done.saved.folder) == {"a": (0o644, b"yours\n")}


def test_an_undone_merge_makes_no_work_of_a_later_line_of_the_users(repo):
    repo.commit({"a": lines()})
    worker = repo.worktree("w")
    worker.write({"a": lines(l1="worker")})
    repo.merge("w")
    repo.write({"a": lines(l1="worker", l20="mine")})
    worker.write({"b": "more"})
    try_in_worktree(repo.site, repo.place("w"))
    repo.write({"a": lines(l1="worker")})
    undo_merge(repo.site, "w")
    repo.merge("w")
    assert repo.read("a") == lines(l1="worker")
