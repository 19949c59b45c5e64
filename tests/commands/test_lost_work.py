"""`undo` and `merge` say what they keep, save and refuse. tests/git has the rules themselves."""

import json
from pathlib import Path
from unittest.mock import Mock

import pytest

from bridge import Bridge
from bridge.testing import Reply
from tests.support import seams
from tests.support.file_times import wait_for_the_file_clock
from tests.support.scripted_model import Printed, Shell
from tests.support.workspace import BASH, codes, kill

pytestmark = [pytest.mark.long, pytest.mark.commands_in_process]

EDITS = ("--permission-mode", "acceptEdits")


def tool(name, path, **more):
    return Reply(tool=name, tool_input={"file_path": str(path), **more})


def read(workspace, name):
    return (workspace.root / name).read_text()


def test_an_ordinary_job_merges_with_one_line_and_can_be_taken_back_after_its_close(project, model):
    project.repository(**{"a.py": "1\n", ".gitignore": "node_modules/\n.venv/\n"})
    for name in ("node_modules/pkg", ".venv/python", "__pycache__/a.pyc"):
        project.write(name, "")
    project.write("a.py", "1\nmine\n")
    model.queue(Shell("echo 2 >> a.py; echo 1 > b.py; mkdir __pycache__; touch __pycache__/b.pyc"))
    project.ask("w", "go", "--worktree")
    assert project.run("merge", "w", "--close").stderr == "merged 2 files of w, and closed it\n"
    assert [*project.state.glob("git/saved/*"), *project.state.glob("git/unmerged/*")] == []

    assert "w --merge" in project.refusal("undo", "w")["hint"]
    project.refusal("undo", "w#1", "--merge", code=2)
    undone = Bridge(project.root, env=project.env).undo("w", merge=True)
    assert (undone.files, read(project, "a.py")) == (["a.py", "b.py"], "1\nmine\n")
    project.git("apply", undone.patch)
    assert (read(project, "a.py"), read(project, "b.py")) == ("1\nmine\n2\n", "1\n")
    assert project.refusal("undo", "w", "--merge")["code"] == "no_merge"


def test_a_merge_names_what_it_keeps_and_what_it_saves(project, model):
    project.repository(a="1\n", b="1\n")
    project.write("a", "mine\n")
    model.queue(Shell("git checkout -q -- . && git clean -fdq; echo work > b"))
    project.ask("w", "go", "--worktree")
    assert "discarded them: a" in project.run("merge", "w").stderr
    assert "1 file taken back: b" in project.run("undo", "w", "--merge").stderr
    assert project.json("merge", "w")["kept"] == []
    project.git("checkout", "b")
    merged = project.json("merge", "w")
    assert Path(merged["saved"], *merged["saved_files"]).read_text() == "work\n"
    assert "interrupted" not in project.run("status").stderr


def test_the_work_of_a_failed_turn_needs_force(project, model):
    project.repository()
    model.queue(Shell("touch half", then=Printed(subtype="error_max_turns", is_error=True)))
    project.ask("w", "go", "--worktree", code=1)
    assert project.refusal("merge", "w")["code"] == "incomplete"
    assert len(project.json("merge", "w", "--force")["changes"]) == 1


def test_force_does_not_merge_a_binary_conflict_that_is_being_resolved(project, model, gate):
    project.repository(image=b"\0")
    model.queue(Shell("echo worker >> image"), Reply(hold=gate))
    project.ask("w", "go", "--worktree")
    project.write("image", "\0mine")
    project.run("merge", "w", "--resolve")
    refused = project.refusal("merge", "w", "--force")
    assert (refused["code"], read(project, "image")) == ("conflict", "\0mine")


def test_a_turn_of_another_project_in_the_repository_stops_an_undo(project, model, gate):
    project.repository(**{"one/.phanes/bridge.toml": "", "two/.phanes/bridge.toml": ""})
    one, two = project.at(project.root / "one"), project.at(project.root / "two")
    model.queue(Shell("touch a", then=Reply(hold=gate)), Shell("touch b"))
    one.run("spawn", "w", "go")
    assert codes(two.ask("w", "go")) == ["shared_changes"]
    gate.set()
    assert "two" in one.wait()[0]["warnings"][0]["message"]
    assert one.refusal("undo", "w")["code"] == "shared_changes"


@pytest.mark.parametrize("has_ceiling", [False, True])
def test_a_repository_above_that_is_not_the_projects_counts_as_none(project, model, has_ceiling):
    project.repository(**{"app/a" if has_ceiling else ".bashrc": ""})
    project.write(".ssh/key", "secret")
    app = project.at(project.write("app/.phanes/bridge.toml", "").parents[1])
    app.env = app.env | {"GIT_CEILING_DIRECTORIES": str(project.root) * has_ceiling}
    model.queue(Shell("touch made ../.claude.json"))
    assert app.ask("w", "go")["changes"] is None
    assert "repository" in app.refusal("undo", "w")["message"]
    assert app.refusal("spawn", "x", "go", "--worktree")["code"] == "no_repository"
    assert [path for path in app.state.glob("git/objects/**/*") if path.is_file()] == []


def test_undo_goes_by_what_the_real_file_tools_wrote(bridge, api):
    bridge.repository(**{".gitignore": ".env\n", "mine": "1"})
    env = bridge.write(".env", "key")
    replies = [
        tool("Write", bridge.root / "made", content="1"),
        Reply.bash("curl --version > denied"),
        tool("Read", env),
        tool("Write", env, content="lost"),
    ]

    def work(request):
        bridge.write("mine", "edited meanwhile")
        return replies.pop(0) if replies else "ok"

    api.script = work
    bridge.ask("w", "go", *EDITS)
    refused = bridge.refusal("undo", "w")
    assert (refused["code"], refused["message"].endswith(" .env")) == ("incomplete", True)
    undone = bridge.json("undo", "w", "--force")
    assert [undone[key] for key in ("files", "skipped", "others")] == [["made"], [".env"], ["mine"]]


def test_a_worktree_merges_an_ignored_file_of_the_write_tool_and_nothing_of_its_setup(bridge, api):
    bridge.repository(**{".gitignore": "*.local\n", "lock": "1"})
    settings = 'worktree_setup = "echo 2 > lock"\ntrack_changes = false'
    bridge.write(".phanes/bridge.toml", settings)
    api.queue(tool("Write", "settings.local", content="1"))
    bridge.ask("w", "go", "--worktree", *EDITS)
    merged = bridge.json("merge", "w", "--close")
    assert ([one["path"] for one in merged["changes"]], merged["closed"]) == (
        ["settings.local"],
        True,
    )


def test_the_edit_of_a_stop_hook_is_listed(bridge):
    hooks = {"Stop": [{"hooks": [{"type": "command", "command": "echo 1 > by-hook"}]}]}
    bridge.repository(**{".claude/settings.json": json.dumps({"hooks": hooks})})
    assert [one["path"] for one in bridge.ask("w", "go")["changes"]] == ["by-hook"]


def test_edits_made_after_everything_was_killed_stop_an_undo(bridge, api):
    bridge.repository(mine="1")
    api.queue(Reply.bash("echo $$ > ../tool.pid; sleep 600"))
    bridge.run("spawn", "w", "go", *BASH)
    bridge.pid_in("../tool.pid")
    status = bridge.in_a_tool("w")
    kill(status["runner_pid"])
    kill(status["claude_pid"])
    wait_for_the_file_clock()
    bridge.write("mine", "later")
    bridge.wait(code=1)
    assert (bridge.refusal("undo", "w")["code"], read(bridge, "mine")) == (
        "shared_changes",
        "later",
    )


def interrupt(*_):
    raise KeyboardInterrupt


def test_the_next_command_tells_what_an_interrupted_one_saved(project, model, monkeypatch):
    project.repository()
    model.queue(Shell("echo work > made"))
    project.ask("w", "go")
    monkeypatch.setattr("bridge.git.changes.commits", interrupt)
    project.run("undo", "w", code=130)
    folder, name = project.run("status").stderr.partition("saved in ")[2].split()[:2]
    assert Path(folder.removesuffix(":"), name).read_text() == "work\n"
    assert "saved" not in project.run("status").stderr


@pytest.mark.parametrize("command", ["undo", "close"])
def test_saved_work_counts_as_told_only_once_it_is_printed(project, model, command):
    project.repository()
    model.queue(Shell("echo work > made"))
    project.ask("w", "go", "--worktree")
    with seams.before_each_line(Mock(side_effect=[KeyboardInterrupt, *[None] * 9])):
        project.run(command, "w", "--force", code=130)
    assert "are saved in" in project.run("status").stderr


def test_a_python_caller_is_warned_of_what_an_interrupted_command_saved(
    project, model, monkeypatch
):
    project.repository()
    model.queue(Shell("echo work > made"))
    project.ask("w", "go")
    monkeypatch.setattr("bridge.git.changes.commits", interrupt)
    project.run("undo", "w", code=130)
    with pytest.warns(UserWarning, match="interrupted.*files/made"):
        Bridge(project.root, env=project.env)


def test_a_turn_that_changed_nothing_has_nothing_to_undo_after_a_gc(project, model):
    project.repository()
    model.queue(Shell("true"))
    project.ask("w", "go")
    project.run("gc", "--older-than", "0s")
    assert project.json("undo", "w")["files"] == []
