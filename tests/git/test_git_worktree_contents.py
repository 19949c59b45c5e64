"""A worktree has the caller's submodules, hooks and included files, and none of them is work."""

import os
import re
import subprocess
from pathlib import Path

import pytest

from bridge.git.errors import GitError, Unmerged
from bridge.git.remove_worktree import remove
from tests.git.repos import Folder, Link, contents

pytestmark = pytest.mark.long


@pytest.mark.parametrize("encoding", ["utf-8", "utf-8-sig", "utf-16"])
def test_included_files_are_copied_never_merged_and_saved_if_edited(repo, encoding):
    listing = ".env\r\n*.key\r\nnotes\r\n".encode(encoding)
    repo.commit({".gitignore": ".env\nkeys/\nnode_modules/\n", ".worktreeinclude": listing})
    repo.write(
        dict.fromkeys([".env", "keys/a.key", "keys/other", "node_modules/x/.env", "notes"], "1")
    )
    (repo.path / ".env").chmod(0o600)
    os.symlink("a.key", repo.path / "keys/link.key")
    worker = repo.worktree("w")
    assert {*worker.files()} == {".gitignore", ".worktreeinclude", ".env", "keys/a.key", "notes"}
    assert worker.files()[".env"] == (0o600, b"1")
    before = worker.snapshot()
    worker.commit({".env": "secret", ".gitignore": "", "notes": "2"})
    assert [*worker.changed(before, worker.snapshot())] == [".gitignore", "notes"]
    repo.merge("w")
    assert (repo.read(".env"), repo.read("notes")) == ("1", "2")
    saved = remove(repo.site, repo.place("w"))
    assert contents(saved.folder) == {"files/.env": (0o600, b"secret")}


def test_the_workers_commits_run_the_hooks_of_an_ignored_folder(repo):
    repo.commit()
    repo.write({".husky/_/.gitignore": "*", ".husky/_/pre-commit": "#!/bin/sh\ntouch $HOME/ran"})
    (repo.path / ".husky/_/pre-commit").chmod(0o755)
    repo.git("config", "core.hooksPath", ".husky/_")
    repo.worktree("w").commit()
    assert Path(repo.site.env["HOME"], "ran").exists()
    assert remove(repo.site, repo.place("w")) is None


@pytest.mark.parametrize("of_a_commit", [False, True])
def test_a_worktree_ignores_what_an_ignored_gitignore_lists(repo, of_a_commit):
    repo.commit({"src/a": "1"})
    rules = {".gitignore": ".gitignore\nCLAUDE.local.md\n", "src/.gitignore": "node_modules\n"}
    repo.write(rules | {"CLAUDE.local.md": "mine", ".venv/.gitignore": "*"})
    commit = repo.git("rev-parse", "HEAD").strip() if of_a_commit else None
    worker = repo.worktree("w", commit=commit)
    assert {*worker.files()} == {*rules, "CLAUDE.local.md", "src/a"}
    worker.write({"src/node_modules/pkg": "1"})
    assert (repo.unmerged("w"), remove(repo.site, repo.place("w"))) == ({}, None)


def test_installed_packages_that_git_does_not_ignore_are_work(repo):
    repo.commit()
    fixtures = {"tests/app/node_modules/pkg/index.js": "1", "tests/old.egg-info/PKG-INFO": "1"}
    repo.worktree("w").write(fixtures)
    assert [change.path for change in repo.merge("w").changes] == [*fixtures]


def test_the_bridges_own_git_runs_no_hook_of_the_config(repo):
    version = subprocess.check_output(["git", "version"], text=True)
    if [*map(int, re.findall(r"\d+", version)[:2])] < [2, 56]:
        pytest.skip("hooks in the config need git 2.56")
    repo.commit({"a": "1"})
    repo.git("config", "hook.mine.command", "touch $HOME/ran #")
    for event in ("post-index-change", "reference-transaction", "post-checkout"):
        repo.git("config", "--add", "hook.mine.event", event)
    worker, ran = repo.worktree("w"), Path(repo.site.env["HOME"], "ran")
    worker.turn({"a": "2"})
    repo.merge("w")
    remove(repo.site, repo.place("w"))
    assert not ran.exists()
    repo.commit()
    assert ran.exists()


def test_settings_behind_a_link_out_of_the_repository_arrive_or_stop_the_spawn(repo):
    repo.write({"../shared/settings.json": "{}", ".claude": Link("../shared")})
    with pytest.raises(GitError, match=r"settings\.json"):
        repo.worktree("w")
    repo.write({".gitignore": ".claude\n"})
    assert repo.worktree("w").read(".claude/settings.json") == "{}"


@pytest.fixture
def module(repo):
    """A submodule at `.claude` that has its own, and an edit that is not committed."""
    module = repo.init(repo.path / ".claude")
    repo.init(module.path / "deep").commit({"d": "1"})
    module.commit({"settings.json": "{}", ".gitignore": "*.local.*\n"})
    repo.commit({"a": "1"})
    module.write({"settings.json": "edited", "new": "1", "settings.local.json": "1"})
    return module


def test_submodules_start_as_the_caller_has_them_and_are_no_work(repo, module):
    worker = repo.worktree("w")
    assert worker.files() == repo.files()
    assert worker.git("status", "-s") == repo.git("status", "-s")
    worker.write({"a": "2"})
    assert [one.path for one in repo.merge("w").changes] == ["a"]
    assert remove(repo.site, repo.place("w")) is None
    assert module.read("settings.json") == "edited"


@pytest.mark.parametrize("where", [".claude", ".claude/deep"])
def test_an_edit_or_a_commit_in_a_submodule_is_unmerged_work(repo, module, where):
    worker = repo.worktree("w")
    inner = Folder(worker.path / where, worker.site)
    inner.write({"work": "mine"})
    assert [*repo.unmerged("w")] == [".claude"]
    inner.git("add", "work")
    inner.git("commit", "-qm", "work")
    inner.git("checkout", "-q", "HEAD~")
    with pytest.raises(Unmerged, match="commit"):
        remove(repo.site, repo.place("w"))
    (patch,) = Path(remove(repo.site, repo.place("w"), force=True).folder).glob("*.patch")
    Folder(repo.path / where, repo.site).git("am", patch)
    assert repo.read(f"{where}/work") == "mine"


def test_a_folder_is_build_output_only_if_git_ignores_all_that_it_holds(repo):
    repo.commit({".gitignore": "*.local\n*.o\n/target/\ndist/*\n"})
    built = ["target/a", "dist/a", "build/a", "src/build/a.o"]
    files = dict.fromkeys([*built, "src/target/r.local"], "1")
    repo.worktree("w").write(files | {"build/.gitignore": "*"})
    assert remove(repo.site, repo.place("w")).paths == ["files/src/target/r.local"]
