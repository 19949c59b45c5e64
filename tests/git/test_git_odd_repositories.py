"""Repositories with unusual settings, and files that git sees only in part."""

import pytest

from bridge.git import snapshots
from bridge.git.changes import changes
from bridge.git.errors import GitError, InTheWay, NotCheckedOut, Unresolved
from bridge.git.undo import undo
from tests.git.repos import Link, lines

pytestmark = pytest.mark.long


@pytest.mark.parametrize("mode", [0o600, 0o775])
def test_permissions_that_git_does_not_record_survive_an_undo_and_a_merge(repo, mode):
    repo.git("config", "core.fileMode", "false")
    repo.commit({"a": "1"})
    (repo.path / "a").chmod(mode)
    undo(repo.site, *repo.turn({"a": "22"}))
    worker = repo.worktree("w")
    assert repo.files() == worker.files() == {"a": (mode, b"1")}
    worker.write({"a": "333"})
    repo.merge("w")
    assert repo.files() == {"a": (mode, b"333")}


def test_a_merge_driver_drops_neither_side(repo):
    repo.git("config", "merge.ours.driver", "true")
    repo.commit({".gitattributes": "* merge=ours\n", "apart": lines(), "same": "0\n", "bin": b"\0"})
    worker = repo.worktree("w")
    worker.write({"apart": lines(l1="w"), "same": "w\n", "bin": b"\0w"})
    repo.write({"apart": lines(l20="p"), "same": "p\n", "bin": b"\0p"})
    assert repo.resolve("w") == ["bin", "same"]
    assert (worker.read("apart"), worker.read("bin")) == (lines(l1="w", l20="p"), "\0w")
    with pytest.raises(Unresolved, match="same"):
        repo.merge("w")


def test_files_added_by_force_or_grown_large_are_merged_and_stay_merged(repo, monkeypatch):
    monkeypatch.setattr(snapshots, "MAX_FILE_BYTES", 10)
    repo.commit({".gitignore": "dist/\n"})
    repo.write({"data": "small"})
    worker = repo.worktree("w")
    for version in "12":
        work = {"dist/app": version, "data": version * 11}
        worker.write(work)
        worker.git("add", "--force", "dist/app")
        repo.merge("w")
        assert {name: repo.read(name) for name in work} == work
    assert worker.files() == repo.files()


def test_a_deleted_submodule_and_a_deleted_file_that_git_skips_are_changes(repo):
    repo.init(repo.path / "module").commit({"m": "1"})
    repo.commit({"local": "1"})
    repo.git("update-index", "--skip-worktree", "local")
    turn = repo.turn({"module": None, "local": None})
    assert repo.changed(*turn) == {"module": "deleted", "local": "deleted"}
    undone = undo(repo.site, *turn, force=True)
    assert (undone.paths, undone.skipped) == (["local"], ["module"])


def test_what_replaces_a_submodule_is_not_taken_for_the_workers_deletion(repo):
    repo.init(repo.path / "module").commit({"m": "1"})
    repo.commit()
    worker = repo.worktree("w")
    repo.commit({"module": Link("elsewhere")})
    repo.merge("w")
    assert (worker.files(), repo.unmerged("w")) == ({"module": "elsewhere"}, {})


def test_a_merge_refuses_a_deletion_that_a_sparse_checkout_would_drop(repo):
    repo.commit({"near/a": "1", "far/b": "1"})
    repo.git("sparse-checkout", "set", "near")
    repo.worktree("w").write({"near/a": "2", "far/b": None})
    with pytest.raises(NotCheckedOut, match="far/b"):
        repo.merge("w", force=True)
    repo.git("sparse-checkout", "add", "far")
    repo.merge("w")
    assert repo.git("status", "--short") == " D far/b\n M near/a\n"


def test_a_repository_made_over_a_worktree_is_named(repo):
    worker = repo.worktree("w")
    worker.write({".git": None})
    worker.git("init", "--template=")
    with pytest.raises(GitError, match=r"move .*/w/\.git away"):
        repo.unmerged("w")


@pytest.fixture
def notebook(repo):
    """Git has `a.nb` without its output."""
    repo.git("config", "filter.lossy.clean", "sed /output/d")
    repo.commit({".gitattributes": "*.nb filter=lossy\n"})
    repo.commit({"a.nb": "code\noutput\n"})


@pytest.mark.parametrize(
    ("commands", "undone"),
    [
        (["reset HEAD~"], ["new"]),
        (["rm --cached a.nb"], ["new"]),
        (["rm --cached a.nb", "add --intent-to-add a.nb"], ["new"]),
        (["rm --cached a.nb", "commit -m untrack"], ["new"]),
        (["update-index --chmod=+x a.nb"], ["new"]),
        (["rm .gitattributes", "rm --cached --force a.nb"], [".gitattributes", "new"]),
        (
            ["mv .gitattributes unused", "add --renormalize a.nb"],
            [".gitattributes", "new", "unused"],
        ),
    ],
    ids=", ".join,
)
def test_undo_leaves_alone_a_filtered_file_that_the_turn_never_wrote(
    repo, notebook, commands, undone
):
    earlier, before = repo.files(), repo.snapshot()
    for command in commands:
        repo.git(*command.split())
    repo.write({"new": "1"})
    assert undo(repo.site, before, repo.snapshot()).paths == undone
    assert repo.files() == earlier


@pytest.mark.parametrize("commit", [False, True])
def test_undo_takes_back_a_mode_and_keeps_what_a_filter_hides(repo, notebook, commit):
    earlier, before = repo.files(), repo.snapshot()
    (repo.path / "a.nb").chmod(0o755)
    if commit:
        repo.commit()
    assert undo(repo.site, before, repo.snapshot()).paths == ["a.nb"]
    assert repo.files() == earlier


@pytest.mark.parametrize("mode", [0o644, 0o755])
def test_undo_gives_a_clean_file_its_line_endings_back(repo, mode):
    repo.commit({".gitattributes": "*.cfg text eol=crlf\n", "a.cfg": "a\r\n"})
    earlier, before = repo.files(), repo.snapshot()
    repo.write({"a.cfg": "a\n", "new": "1"})
    (repo.path / "a.cfg").chmod(mode)
    undo(repo.site, before, repo.snapshot())
    assert repo.files() == earlier


def test_undo_completes_under_a_filter_that_is_a_script_of_the_project(repo):
    repo.write({"clean.sh": "cat\n"})
    for key, value in {"clean": "sh clean.sh", "smudge": "cat", "required": "true"}.items():
        repo.git("config", f"filter.own.{key}", value)
    repo.commit({".gitattributes": "*.cfg filter=own\n", "a.cfg": "a\n"})
    earlier, before = repo.files(), repo.snapshot()
    (repo.path / "a.cfg").chmod(0o755)
    undo(repo.site, before, repo.snapshot())
    assert repo.files() == earlier


def test_undo_strips_no_output_from_a_clean_file_that_the_turn_added_output_to(repo, notebook):
    undo(repo.site, *repo.turn({"a.nb": "code\noutput\nmore output\n", "new": "1"}))
    assert repo.read("a.nb") == "code\noutput\nmore output\n"


def test_output_added_after_the_turns_commit_is_in_the_way(repo, notebook):
    before = repo.snapshot()
    repo.commit({"a.nb": "new code\n"})
    after = repo.snapshot()
    repo.write({"a.nb": "new code\nlater output\n"})
    with pytest.raises(InTheWay, match=r"a\.nb"):
        undo(repo.site, before, after)


def test_undo_leaves_later_output_in_a_file_that_the_turn_only_committed(repo, notebook):
    repo.write({"a.nb": "new code\n"})
    before = repo.snapshot()
    repo.commit({"new": "1"})
    after = repo.snapshot()
    repo.write({"a.nb": "new code\nlater output\n"})
    assert undo(repo.site, before, after).paths == ["new"]


def test_a_file_that_a_turn_ignored_is_not_its_deletion_when_it_goes_later(repo):
    repo.commit({"a": "1"})
    repo.write({".env": "secret"})
    turn = repo.turn({".gitignore": ".env\n"})
    (repo.path / ".env").unlink()
    assert [change.path for change in changes(repo.site, *turn)] == [".gitignore"]
