"""What `doctor` says about the repository, and the files that a killed sandbox leaves in it."""

import os
import re
import subprocess

import pytest

from tests.support.scripted_model import Printed

LEFT = [".bashrc", ".claude/skills", ".mcp.json", ".git/config.lock"]


def finding(project, check):
    (found,) = [one for one in project.json("doctor")["findings"] if one["check"] == check]
    return found


@pytest.mark.parametrize("flaw", ["another owner", "a broken index"])
def test_tracking_is_really_tried(project, flaw):
    project.repository(a="1")
    assert finding(project, "git")["level"] == "ok"
    assert not project.state.exists()
    if flaw == "a broken index":
        project.write(".git/index", "garbage")
    elif os.getuid() == 0:
        os.chown(project.root, 12345, 12345)
    else:
        pytest.skip("only root can give a folder away")
    assert finding(project, "git")["message"].startswith("changes can't be tracked: ")


def test_the_sandboxs_placeholders_are_no_changes_and_are_named_but_not_copied(project, model):
    def killed_in_the_sandbox(request):
        for name in LEFT:
            project.write(name, "").chmod(0o444)
        project.write("__init__.py", "")
        return Printed()

    project.repository(a="1")
    model.script = killed_in_the_sandbox
    assert [one["path"] for one in project.ask("b", "go")["changes"]] == ["__init__.py"]
    model.script = lambda request: "ok"
    project.ask("c", "go", "--worktree")
    (worktree,) = project.root.glob(".phanes/worktrees/c-*")
    assert [name for name in [*LEFT, "__init__.py"] if (worktree / name).exists()] == [
        "__init__.py"
    ]

    found = finding(project, "sandbox")
    assert all(name in found["message"] for name in LEFT)
    subprocess.run(re.search("`(.*)`", found["fix"])[1], shell=True, check=True)
    assert not any((project.root / name).exists() for name in LEFT)
