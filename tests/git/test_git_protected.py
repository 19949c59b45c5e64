"""Protected files inside a submodule are compared one by one, like any others."""

import subprocess

import pytest

from bridge.git.command import Git
from bridge.git.protected import find_violations, take_baseline
from bridge.git.snapshot_store import load


@pytest.fixture
def library(repo):
    inner = repo.init(repo.path / "lib")
    inner.commit({"tests/a.py": "strict", "code.py": "1", ".gitignore": "*.log"})
    repo.commit({"a": "1"})
    return inner


def watch(repo):
    """Take a baseline. Return a function that runs a command, and gives the violations."""
    baseline = load(repo.site.store, take_baseline(Git(repo.site)))

    def after(command):
        subprocess.run(command, shell=True, cwd=repo.path / "lib", env=repo.site.env, check=True)
        return find_violations(Git(repo.site), baseline, ["lib/tests/**"]).files

    return after


@pytest.mark.parametrize("mine", [{}, {"code.py": "mine"}], ids=["clean", "dirty"])
def test_only_a_change_of_a_protected_file_counts(repo, library, mine):
    library.write(mine)
    after = watch(repo)
    assert after("echo 2 > code.py; git commit -qam work; touch tests/run.log") == {}
    assert after("echo lax > tests/a.py; touch tests/b.py; echo b.py >> .gitignore") == {
        "lib/tests/a.py": "changed",
        "lib/tests/b.py": "added",
    }
    assert after("rm -rf .git .gitignore code.py tests") == {"lib/tests/a.py": "deleted"}


def test_checking_a_submodule_out_is_no_change_but_filling_its_folder_is(repo, library):
    library.path.rename(repo.path.parent / "origin")
    library.path.mkdir()
    after = watch(repo)
    assert after("mkdir tests; touch tests/b.py") == {"lib/tests/b.py": "added"}
    assert after("rm -r tests; git clone -q ../../origin .") == {}
