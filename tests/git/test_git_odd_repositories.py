"""Repositories with unusual settings, and files that git sees only in part."""

import pytest

from bridge.git.merge import merge
from bridge.git.undo import undo


@pytest.mark.parametrize("mode", [0o600, 0o775])
def test_permissions_that_git_does_not_record_survive_an_undo_and_a_merge(repo, mode):
    repo.git("config", "core.fileMode", "false")
    repo.commit({"a": "1"})
    (repo.path / "a").chmod(mode)
    undo(repo.site, *repo.turn({"a": "22"}))
    worker = repo.worktree("w")
    assert repo.files() == worker.files() == {"a": (mode, b"1")}
    worker.write({"a": "333"})
    merge(repo.site, repo.place("w"))
    assert repo.files() == {"a": (mode, b"333")}
