"""The check of a worktree tests that worktree's code, or the turn is refused."""

import subprocess
import sys
import venv
from pathlib import Path

import pytest

from bridge.testing import Reply
from tests.support.scripted_model import Shell

pytestmark = pytest.mark.long

PYPROJECT = """
[build-system]
requires = ["hatchling"]
build-backend = "hatchling.build"
[project]
name = "dates"
version = "1"
[tool.hatch.build]
dev-mode-dirs = ["src"]
"""
FILES = {
    "pyproject.toml": PYPROJECT,
    ".gitignore": "__pycache__\n.venv\nnode_modules\n",
    "src/dates/__init__.py": "YEAR = 1\n",
    "tests/test_dates.py": "import dates\n\ndef test_year():\n    assert dates.YEAR == 1\n",
}
BREAK = "echo 'YEAR = 22' > src/dates/__init__.py"
# This is how setuptools installs a project whose packages are not all in one folder.
FINDER = "MAPPING = {%r: %r}"


def with_venv(project):
    """Put a virtual environment inside the main checkout, and on PATH. Return its packages."""
    venv.create(project.root / ".venv", symlinks=True)
    project.env["PATH"] = f"{project.root}/.venv/bin:{project.env['PATH']}"
    return next(project.root.glob(".venv/lib/*/site-packages"))


@pytest.mark.commands_in_process
def test_after_pip_install_e_the_check_still_sees_the_worktrees_code(bridge, api):
    bridge.repository(**FILES)
    (with_venv(bridge) / "pytest.pth").write_text(str(Path(pytest.__file__).parents[1]))
    offline = ["--quiet", "--no-index", "--no-deps", "--no-build-isolation", "--prefix", ".venv"]
    install = [sys.executable, "-m", "pip", "install", "-e", ".", *offline]
    subprocess.run(install, cwd=bridge.root, env=bridge.env, check=True)
    bridge.env["PYTEST_DISABLE_PLUGIN_AUTOLOAD"] = "1"
    where = "python -c 'import dates; print(dates.__file__)'"
    api.queue(Reply.bash(f"{BREAK}; {where}"), "All tests pass.")
    options = ["--worktree", "--allow", "Bash", "--check", "python -m pytest -q", "--reworks", 0]
    turn = bridge.ask("a", "go", *options, code=1)
    assert "assert 22 == 1" in turn["error"]["message"]
    assert f"{bridge.status('a')['cwd']}/src/dates" in api.requests[1].prompt
    from_main = subprocess.check_output(where, shell=True, env=bridge.env, cwd="/", text=True)
    assert from_main.startswith(f"{bridge.root}/src/dates")


def test_pythonpath_gets_the_worktrees_folders_first_but_only_with_a_check(project, model):
    project.repository(**FILES)
    given = project.env["PYTHONPATH"] = f"/elsewhere:{project.root}/src"
    model.queue(Shell(BREAK))
    project.ask(
        "a", "go", "--worktree", "--check", "python -c 'import dates; dates.YEAR == 22 or 1/0'"
    )
    assert model.requests[0].env["PYTHONPATH"] == f"{project.status('a')['cwd']}/src:{given}"
    project.ask("plain", "go", "--worktree")
    assert model.requests[1].env["PYTHONPATH"] == given


@pytest.mark.parametrize("name", ["dates", "renamed"])
def test_a_mapped_package_is_redirected_or_else_refused(project, model, name):
    project.repository(**FILES)
    packages = with_venv(project)
    (packages / "__editable___x_finder.py").write_text(FINDER % (name, f"{project.root}/src/dates"))
    (packages / "x.pth").write_text("import __editable___x_finder")
    turn = project.ask("a", "go", "--worktree", "--check", "true", code=int(name == "renamed"))
    if name == "renamed":
        assert "worktree_setup" in turn["error"]["hint"]
        assert not model.requests
    else:
        assert model.requests[0].env["PYTHONPATH"] == f"{project.status('a')['cwd']}/src"


LINK = "ln -s $PHANES_BRIDGE_PROJECT/node_modules ."
INSTALL = "mkdir -p node_modules/@app && ln -s ../../src/dates node_modules/@app/dates"


@pytest.mark.parametrize(
    ("setup", "check", "target", "is_refused"),
    [
        (LINK, "true", "../../src/dates", True),
        ("true", "echo npm test", "../../src/dates", True),
        ("true", "true", "../../src/dates", False),
        (INSTALL, "echo npm test", "../../src/dates", False),
        (LINK, "echo npm test", "../.pnpm/dates", False),
    ],
    ids=["linked", "found above", "not Node", "installed", "no workspace"],
)
def test_node_modules_that_lead_back_to_the_main_checkout_are_refused(
    project, model, setup, check, target, is_refused
):
    project.repository(**FILES)
    project.write("node_modules/.pnpm/dates/index.js", "")
    (project.root / "node_modules/@app").mkdir()
    (project.root / "node_modules/@app/dates").symlink_to(target)
    project.env["PHANES_BRIDGE_WORKTREE_SETUP"] = setup
    turn = project.ask("a", "go", "--worktree", "--check", check, code=int(is_refused))
    assert len(model.requests) == (not is_refused)
    if is_refused:
        assert "node_modules/@app/dates" in turn["error"]["message"]
        assert "worktree_setup" in turn["error"]["hint"]


def test_retry_runs_a_new_worktree_setup_before_the_check(project, model):
    project.repository(**FILES)
    project.ask("a", "go", "--worktree", "--check", "node_modules/test", code=1)
    project.env["PHANES_BRIDGE_WORKTREE_SETUP"] = (
        "mkdir node_modules; echo true > node_modules/test; chmod +x node_modules/test"
    )
    project.run("retry", "a", "--wait")
    assert len(model.requests) == 1
