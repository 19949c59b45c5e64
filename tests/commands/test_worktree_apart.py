"""A worktree's worker stays apart from the caller's files, index, branch and stash."""

import subprocess
from pathlib import Path

import pytest

from bridge.testing import Reply
from bridge.util.git_variables import without_repository
from tests.support.scripted_model import Shell
from tests.support.workspace import BASH

pytestmark = [pytest.mark.long, pytest.mark.commands_in_process]


def write(path):
    return Reply(tool="Write", tool_input={"file_path": str(path), "content": "worker"})


def test_all_of_gits_local_variables_are_dropped_but_those_for_its_config():
    names = subprocess.check_output(["git", "rev-parse", "--local-env-vars"], text=True).split()
    kept = without_repository(dict.fromkeys(names, "1"))
    assert list(kept) == [name for name in names if name.startswith("GIT_CONFIG")]


def test_called_from_a_git_hook_nothing_reaches_the_callers_branch_index_or_stash(bridge, api):
    bridge.repository(a="1")
    bridge.write("a", "stashed")
    bridge.git("stash")
    bridge.write("staged", "1")
    bridge.git("add", "staged")
    bridge.write(".phanes/bridge.toml", 'worktree_setup = "git reset -q"')

    def observe():
        return bridge.git("show-ref", "--head"), bridge.git("ls-files", "--stage")

    earlier = observe()
    commit = "git -c user.name=T -c user.email=t@localhost commit -qm 'a stash fix' --allow-empty"
    api.queue(*map(Reply.bash, ["git stash pop", "git -C . stash drop", "git add -A", commit]))
    hook = {"GIT_DIR": f"{bridge.root}/.git", "GIT_INDEX_FILE": f"{bridge.root}/.git/index"}
    bridge.ask("w", "go", "--worktree", *BASH, env=hook)
    assert observe() == earlier
    assert "stash fix" in bridge.git("-C", bridge.status("w")["cwd"], "log", "-1")


@pytest.mark.contract
def test_file_tools_write_in_the_main_checkout_only_where_the_caller_said_so(bridge, api):
    bridge.repository(**{"shared/a": "", "CLAUDE.local.md": "<my own rules>"})
    names = ["new", "given", "shared/b"]
    api.queue(*(write(bridge.root / name) for name in names), write("own"))
    rules = ("--allow", "Write", "--allow", f"Edit(/{bridge.root}/given)")
    turn = bridge.ask("w", "go", "--worktree", *rules, "--", "--add-dir", bridge.root / "shared")
    assert [(bridge.root / name).exists() for name in names] == [False, True, True]
    assert [one["path"] for one in turn["changes"]] == ["own"]
    assert "--allow" not in str(turn["warnings"])
    assert api.requests[0].history.count("<my own rules>") == 1


def test_with_hooks_off_rules_guard_what_the_main_checkout_has(bridge, api):
    bridge.repository(**{"src/a": "", ".claude/settings.json": '{"disableAllHooks": true}'})
    api.queue(write(bridge.root / "src/new"), write("src/new"))
    turn = bridge.ask("w", "go", "--worktree", "--allow", "Write")
    assert not (bridge.root / "src/new").exists()
    assert [one["path"] for one in turn["changes"]] == ["src/new"]


def test_a_setup_that_is_set_or_corrected_later_runs_before_the_next_turn(project):
    project.repository()
    project.ask("w", "go", "--worktree")
    for word in ("first", "first", "second"):
        project.write(".phanes/bridge.toml", f'worktree_setup = "echo {word} >> $HOME/ran"')
        project.ask("w", "again")
    assert (project.home / "ran").read_text().split() == ["first", "second"]


@pytest.mark.parametrize("source_options", [(), ("--worktree",)])
def test_a_fork_that_waits_gets_the_files_as_its_source_left_them(
    project, model, gate, source_options
):
    project.repository()
    model.queue(Shell("touch early", then=Reply(hold=gate)))
    project.run("spawn", "lead", "go", *source_options)
    project.run("spawn", "fork", "go", "--from", "lead", "--worktree")
    Path(project.status("lead")["cwd"], "late").touch()
    gate.set()
    assert [turn["changes"] for turn in project.wait() if turn["handle"] == "fork"] == [[]]
    assert {"early", "late"} <= {
        path.name for path in Path(project.status("fork")["cwd"]).iterdir()
    }


@pytest.mark.contract
def test_a_subagent_can_write_in_its_own_worktree_and_that_is_unmerged_work(bridge, api):
    bridge.repository(**{".gitignore": ".claude/worktrees/\n"})
    task = {"description": "d", "prompt": "<sub>", "subagent_type": "general-purpose"}
    isolated = task | {"isolation": "worktree", "run_in_background": False}

    def work(request):
        if request.after_tool:
            return "ok"
        return (
            write("made") if "<sub>" in request.prompt else Reply(tool="Agent", tool_input=isolated)
        )

    api.script = work
    bridge.ask("w", "go", "--worktree", "--allow", "Write")
    assert bridge.refusal("close", "w")["code"] == "unmerged"
    (kept,) = bridge.json("close", "w", "--force")["kept"]
    assert [path.read_text() for path in Path(kept).rglob("made")] == ["worker"]
