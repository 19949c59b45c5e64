"""Files in Git LFS are handled by their real bytes, never by their pointers."""

import shutil
from pathlib import Path

import pytest

from bridge.git.errors import MissingFromLfs
from bridge.git.remove_worktree import remove
from bridge.git.undo import undo
from bridge.git.undo_merge import undo_merge

pytestmark = [
    pytest.mark.long,
    pytest.mark.skipif(not shutil.which("git-lfs"), reason="git-lfs is not installed"),
]


@pytest.fixture(autouse=True)
def lfs(repo):
    path = f"{repo.site.env['PATH']}:{Path(shutil.which('git-lfs')).parent}"
    repo.site = repo.site._replace(env={**repo.site.env, "PATH": path})
    repo.git("lfs", "install", "--skip-smudge", "--skip-repo")
    repo.commit({".gitattributes": "*.png filter=lfs diff=lfs merge=lfs -text\n", "a.png": "\0old"})


def test_undo_gives_the_real_bytes_back_or_refuses(repo):
    undo(repo.site, *repo.turn({"a.png": "\0new"}))
    assert repo.read("a.png") == "\0old"
    turn = repo.turn({"a.png": None})
    shutil.rmtree(repo.path / ".git/lfs/objects")
    with pytest.raises(MissingFromLfs, match=r"a\.png"):
        undo(repo.site, *turn, force=True)


def test_a_change_on_both_sides_is_a_binary_conflict(repo):
    worker = repo.worktree("w")
    assert worker.read("a.png") == "\0old"
    worker.write({"a.png": "\0worker's"})
    repo.write({"a.png": "\0mine"})
    assert (repo.resolve("w"), worker.read("a.png")) == (["a.png"], "\0worker's")
    saved = repo.merge("w").saved.folder
    assert (repo.read("a.png"), Path(saved, "a.png").read_text()) == ("\0worker's", "\0mine")
    undo_merge(repo.site, "w")
    assert repo.read("a.png") == "\0mine"


def test_a_forced_removal_saves_the_bytes(repo):
    repo.worktree("w").write({"new.png": "\0new", "text": "1"})
    kept = Path(remove(repo.site, repo.place("w"), force=True).folder)
    assert (kept / "files/new.png").read_text() == "\0new"
    repo.git("apply", kept / "unmerged.patch")
    assert set(repo.files()) == {".gitattributes", "a.png", "text"}


def test_a_commit_that_is_saved_as_a_patch_has_its_bytes_beside_it(repo):
    worker = repo.worktree("w")
    worker.commit({"new.png": "\0new"})
    worker.git("checkout", "-q", "HEAD~")
    saved = remove(repo.site, repo.place("w"), force=True)
    repo.git("lfs", "prune")
    assert "lfs" in saved.paths
    shutil.copytree(Path(saved.folder, "lfs"), repo.path / ".git/lfs", dirs_exist_ok=True)
    repo.git("am", *Path(saved.folder).glob("commit-*.patch"))
    repo.git("lfs", "checkout")
    assert repo.read("new.png") == "\0new"
