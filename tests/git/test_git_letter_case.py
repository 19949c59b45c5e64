"""Names that differ only by case, on a file system that takes them for the same."""

import os
import shutil
import subprocess
import sys
from pathlib import Path

import pytest

from bridge.git.errors import Conflict, InTheWay
from bridge.git.undo import undo
from bridge.git.undo_merge import undo_merge
from tests.git.repos import new_repository

pytestmark = pytest.mark.long


def a_rename_is_merged_and_undone(repo):
    repo.commit({"button.js": "b", "app.js": "./button", "lib/a": "1"})
    assert repo.git("config", "core.ignorecase") == "true\n"
    earlier, worker = repo.files(), repo.worktree("w")
    before = repo.snapshot()
    worker.git("mv", "button.js", "Button.js")
    os.rename(worker.path / "lib", worker.path / "Lib")
    worker.write({"app.js": "./Button"})
    assert repo.merge("w").saved is None
    assert (set(repo.files()), repo.unmerged("w")) == ({"Button.js", "app.js", "Lib/a"}, {})
    undo_merge(repo.site, "w")
    assert repo.files() == earlier
    repo.merge("w")
    undo(repo.site, before, repo.snapshot())
    assert repo.files() == earlier


def two_spellings_are_a_conflict(repo):
    repo.commit({".gitignore": "/todo\n"})
    worker = repo.worktree("w")
    worker.write({"notes.js": "worker's", "docs/a": "1"})
    repo.write({"Notes.js": "mine", "Docs/b": "2"})
    earlier = repo.files()
    with pytest.raises(Conflict, match=r"Docs, Notes\.js, docs, notes\.js"):
        repo.merge("w", force=True)
    assert "Notes.js" in repo.resolve("w")
    with pytest.raises(Conflict):
        repo.merge("w")
    assert repo.files() == earlier
    os.rename(worker.path / "notes.js", worker.path / "more.js")
    os.rename(worker.path / "docs", worker.path / "Docs")
    worker.write({"TODO": "worker's"})
    worker.git("add", "--force", "TODO")
    repo.write({"todo": "mine"})
    with pytest.raises(InTheWay, match="todo"):
        repo.merge("w")
    repo.merge("w", force=True)
    assert set(repo.files()) == {".gitignore", "Notes.js", "more.js", "Docs/a", "Docs/b", "TODO"}


@pytest.fixture(scope="module")
def shim(tmp_path_factory):
    """The variables that make a process ignore case. There are none if the disk does that."""
    folder = tmp_path_factory.mktemp("case")
    if folder.with_name(folder.name.upper()).exists():
        return {}
    if sys.platform != "linux" or not shutil.which("cc"):
        pytest.skip("the disk tells case apart, and no shim can be built")
    source, library = Path(__file__).with_name("ignore_case.c"), folder / "ignore_case.so"
    subprocess.run(["cc", "-w", "-shared", "-fPIC", "-o", library, source, "-ldl"], check=True)
    return {"LD_PRELOAD": str(library), "IGNORE_CASE_BELOW": str(folder.parent.resolve())}


@pytest.mark.parametrize("promise", [a_rename_is_merged_and_undone, two_spellings_are_a_conflict])
def test_where_case_is_ignored(promise, shim, tmp_path):
    command = [
        sys.executable,
        "-m",
        "tests.git.test_git_letter_case",
        promise.__name__,
        tmp_path.resolve(),
    ]
    env = {"PATH": os.environ["PATH"], **shim}
    subprocess.run(command, cwd=Path(__file__).parents[2], env=env, check=True)


if __name__ == "__main__":
    preloaded = {name: os.getenv(name, "") for name in ("LD_PRELOAD", "IGNORE_CASE_BELOW")}
    globals()[sys.argv[1]](new_repository(Path(sys.argv[2]), preloaded))
