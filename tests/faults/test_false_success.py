"""A turn that did not do its work never gives exit 0."""

import re
import shlex

import pytest

from bridge.testing import Reply
from tests.support.hints import follow
from tests.support.scripted_model import Printed
from tests.support.workspace import BASH, codes, hook

pytestmark = pytest.mark.commands_in_process

REFUSE = """echo '{"hookSpecificOutput": {"hookEventName": "PreToolUse",
"permissionDecision": "deny", "permissionDecisionReason": "no"}}'"""


def write(path):
    return Reply(tool="Write", tool_input={"file_path": str(path), "content": "x" * 3000})


def denied(*paths, tool="Write", key="file_path"):
    calls = [{"tool_name": tool, "tool_input": {key: str(path)}} for path in paths]
    return Printed("Done.", permission_denials=calls)


def commands_in(hint):
    return [shlex.split(one) for one in re.findall("`phanes-bridge (.*?)`", hint)]


@pytest.mark.contract
@pytest.mark.parametrize("mode", [[], ["--permission-mode", "dontAsk"]])
def test_a_write_that_lacked_permission_fails_and_its_hint_works(bridge, api, mode):
    api.queue(*[write(bridge.root / "a.py"), "Done."] * 2)
    turn = bridge.ask("builder", "build", *mode, code=1)
    assert (turn["error"]["code"], turn["result"]) == ("permission_missing", "Done.")
    for command in commands_in(turn["error"]["hint"]):
        bridge.run(*command)
    (turn,) = bridge.wait("--strict")
    assert (turn["warnings"], (bridge.root / "a.py").exists()) == ([], True)


@pytest.mark.contract
def test_what_was_forbidden_or_written_another_way_only_warns(bridge, api):
    settings = hook("PreToolUse", f"grep -q hooked.py && {REFUSE}; true")
    bridge.write(".claude/settings.json", settings | {"permissions": {"deny": ["Edit(ruled.py)"]}})
    names = ["ruled.py", "hooked.py", ".phanes/bridge.toml", "by-shell.py"]
    api.queue(*(write(bridge.root / name) for name in names))
    api.queue(Reply.bash("touch by-shell.py"), Reply.bash("python3 -m pytest"), "Done.")
    turn = bridge.ask("builder", "build", "--allow", "Bash(touch:*)")
    assert (turn["state"], codes(turn)) == ("done", ["permission_denied"])
    assert [(bridge.root / name).exists() for name in names] == [False, False, False, True]


def test_a_subagents_forbidden_write_only_warns(bridge, api):
    task = {"description": "write", "prompt": "write", "run_in_background": False}
    api.queue(Reply(tool="Agent", tool_input=task), write(bridge.root / "a.py"), "no", "Done.")
    assert bridge.ask("builder", "build", "--disallow", "Edit(a.py)")["state"] == "done"


def test_a_write_that_you_deny_warns_and_one_that_nobody_decides_fails(bridge, api):
    api.queue(*[write(bridge.root / "a.py"), "Done."] * 2)
    bridge.ask("builder", "build", "--approvals", code=6)
    assert codes(bridge.json("deny", "builder", "1", "--wait")) == ["permission_denied"]
    bridge.run("resume", "builder", "again", env={"PHANES_BRIDGE_APPROVAL_TIMEOUT": "0.01"})
    bridge.rest()
    assert bridge.wait(code=1)[0]["error"]["code"] == "permission_missing"


def test_a_missing_permission_stops_the_chain_and_prints_the_answer(project, model, gate):
    model.queue(
        Reply(hold=gate), denied(project.root / "a.ipynb", tool="NotebookEdit", key="notebook_path")
    )
    project.run("spawn", "builder", "read")
    project.run("resume", "builder", "build")
    project.run("spawn", "critic", "check", "--with", "builder")
    gate.set()
    assert project.run("result", "builder", code=1).stdout == "Done.\n"
    assert project.json("result", "critic", code=1)["state"] == "stopped"
    assert "it waited for builder#2" in project.status("critic")["verdict"]


@pytest.mark.parametrize("strict", [["--strict"], []])
def test_a_turn_that_strict_fails_stops_the_chain_until_a_retry(project, model, gate, strict):
    call = {"tool_name": "Bash", "tool_input": {"command": "npm test"}}
    model.queue(Reply(hold=gate), Printed("Untested.", permission_denials=[call]))
    project.run("spawn", "builder", "read")
    project.run("resume", "builder", "build", *strict)
    project.run("spawn", "critic", "check", "--with", "builder")
    project.run("resume", "builder", "go on")
    gate.set()
    for name in ("critic", "builder") if strict else ():
        error = project.json("result", name, code=1)["error"]
        assert "builder#2, which --strict fails" in error["message"]
        assert project.status(name)["error"] == "stopped"
        assert error["message"] in project.json("why", name)["summary"]
        follow(project, error)
    assert [turn["state"] for turn in project.wait("critic", "builder")] == ["done", "done"]
    assert len(model.requests) == 4


def test_set_leaves_the_effort_of_a_turn_that_only_strict_fails(project, model, gate):
    call = {"tool_name": "Bash", "tool_input": {"command": "npm test"}}
    model.queue(Reply(hold=gate), Printed("Untested.", permission_denials=[call]))
    project.run("spawn", "builder", "read", "--effort", "low")
    project.run("resume", "builder", "build", "--strict")
    project.run("resume", "builder", "go on")
    gate.set()
    project.run("set", "builder", "--effort", "high")
    turns = project.wait("builder#2", "builder#3", code=1)
    assert [turn["effort"] for turn in turns] == ["low", "high"]


def test_many_files_get_one_short_hint(project, model):
    model.queue(denied(*(project.root / name for name in "abcd")))
    hint = project.ask("builder", "build", code=1)["error"]["hint"]
    assert commands_in(hint)[0] == ["set", "builder", "--permission-mode", "acceptEdits"]


def test_a_builder_in_a_worktree_is_offered_the_mode_that_lets_it_edit_there(project, model):
    project.repository(a="")
    project.ask("builder", "read", "--worktree")
    (worktree,) = (project.root / ".phanes/worktrees").glob("builder*")
    model.queue(denied(worktree / "a.py"), denied(project.home / "notes"))
    hints = [project.ask("builder", prompt, code=1)["error"]["hint"] for prompt in "12"]
    assert [commands_in(hint)[0][2:] for hint in hints] == [
        ["--permission-mode", "acceptEdits"],
        ["--allow", f"Edit(/{project.home}/notes)"],
    ]


@pytest.mark.contract
def test_no_rule_is_offered_for_a_command_that_leaves_the_folder(bridge, api):
    hints = []
    for command in (f"ls {bridge.home}", f"touch {bridge.home}/a", "mkdir out"):
        api.queue(Reply.bash(command))
        hints += commands_in(bridge.ask("critic", command)["warnings"][0]["message"])
    assert [hint[2:] for hint in hints] == [*[["--approvals"]] * 2, ["--allow", "Bash(mkdir out)"]]


def test_a_recovered_answer_keeps_its_denials(bridge, api, claude):
    silent = bridge.write("silent", f'#!/bin/sh\nexec {claude} "$@" >/dev/null\n')
    silent.chmod(0o755)
    bridge.env["PHANES_BRIDGE_CLAUDE"] = str(silent)
    api.queue(Reply.bash("touch a"), Reply.bash("ls nothing"), "Done.")
    turn = bridge.ask("critic", "review", "--strict", code=1)
    assert (turn["state"], codes(turn)) == ("done", ["recovered", "permission_denied"])
    assert turn["denied"] == [{"tool": "Bash", "input": {"command": "touch a"}}]


def test_an_empty_answer_fails_unless_a_tool_was_called(bridge, api):
    api.script = lambda request: Reply("")
    assert bridge.ask("a", "go", code=1)["error"]["code"] == "no_result"
    api.queue(Reply.bash("true"))
    assert codes(bridge.ask("b", "go", *BASH)) == ["empty_result"]
    bridge.run("result", "b", "--strict", code=1)


@pytest.mark.parametrize("status", [529, 401], ids=["retried by itself", "retried by hand"])
def test_a_denial_before_a_retry_still_counts(project, model, status):
    project.env["PHANES_BRIDGE_RETRY_DELAY"] = "0.001"
    for name, tool, key in (("builder", "Write", "file_path"), ("critic", "Bash", "command")):
        broke_off = denied(project.root / "a.py", tool=tool, key=key)
        broke_off.keys |= {"is_error": True, "api_error_status": status}
        model.queue(broke_off)
        project.run("ask", name, "go", code=None)
    if status == 401:
        project.run("retry", "--all")
    builder, critic = project.wait("builder", "critic", code=1)
    assert (builder["error"]["code"], len(builder["denied"])) == ("permission_missing", 1)
    assert (critic["state"], codes(critic)) == ("done", ["permission_denied"])
