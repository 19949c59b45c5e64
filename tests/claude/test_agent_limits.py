"""The limits in an agent's file hold, or the turn doesn't start."""

import pytest

from bridge.testing import Reply
from tests.support.hints import follow
from tests.support.workspace import codes

pytestmark = pytest.mark.commands_in_process

AGENT = ("--agent", "reviewer")
GUARD = ["hooks:", "  PreToolUse:", "    - hooks:", "        - type: command"]
GUARD += ["          command: exit 2"]


@pytest.mark.parametrize(
    "key",
    [
        *("allowed-tools: Read", "Tools: Read", "disallowed_tools: Bash", "max_turns: 2"),
        *("tool: Read", "disallowedTools: Edit, bash", "permissionMode: Plan", "maxTurns: two"),
    ],
)
def test_a_misspelt_key_fails_the_turn_until_it_is_corrected(project, model, key):
    project.agent("reviewer", key)
    error = project.ask("critic", "one", *AGENT, code=1)["error"]
    assert (error["code"], model.requests) == ("restriction_lost", [])
    findings = project.json("agents", "check", code=1)["findings"]
    for message in (error["message"], findings[-1]["message"]):
        assert f"`{key.partition(':')[0]}`" in message

    project.agent("reviewer")
    follow(project, error)
    assert project.wait("critic")[0]["state"] == "done"


@pytest.mark.parametrize(
    ("before", "after"),
    [
        ("tools: Read", "color: red"),
        ("tools:\n  - Read", 'tools: ["Read", "Bash"]'),
        ("disallowedTools: Bash, Edit", "disallowedTools: Edit"),
    ],
)
def test_an_edit_that_lifts_a_limit_must_be_accepted(bridge, api, before, after):
    bridge.agent("reviewer", before)
    bridge.ask("critic", "one", *AGENT)
    bridge.agent("reviewer", after)
    error = bridge.ask("critic", "two", code=1)["error"]
    assert (error["code"], len(api.requests)) == ("restriction_lost", 1)
    follow(bridge, error)
    assert codes(bridge.wait("critic")[0]) == ["agent_changed"]
    assert ["Bash" in request.tools for request in api.requests] == [False, True]


@pytest.mark.parametrize("limit", ["tools: Read", "maxTurns: 2", "permissionMode: plan"])
def test_a_fork_is_held_to_the_limits_of_its_source(project, model, limit):
    project.agent("reviewer", limit)
    project.ask("critic", "one", *AGENT)
    project.agent("reviewer")
    for call in (["critic", "two"], ["fork", "go", "--from", "critic"]):
        assert project.ask(*call, code=1)["error"]["code"] == "restriction_lost"
    assert len(model.requests) == 1


@pytest.mark.contract
def test_max_turns_and_a_restricting_mode_are_honoured(bridge, api):
    bridge.agent("reviewer", "maxTurns: 2", "permissionMode: dontAsk")
    bridge.write("../h/.claude/settings.json", {"permissions": {"defaultMode": "acceptEdits"}})
    write = {"file_path": str(bridge.root / "made"), "content": ""}
    api.script = lambda request: Reply(tool="Write", tool_input=write)
    assert bridge.ask("critic", "go", *AGENT, code=1)["error"]["code"] == "max_turns"
    assert (len(api.requests), (bridge.root / "made").exists()) == (2, False)


@pytest.mark.parametrize("key", ["isolation: worktree", "permissionMode: acceptEdits"])
def test_a_key_that_needs_an_option_is_refused_without_it(project, key):
    project.agent("reviewer", key)
    project.repository()
    error = project.refusal("ask", "a", "go", *AGENT, code=2)
    assert project.ask("a", "go", *AGENT, *error["hint"].split()[1:])["state"] == "done"


def test_a_guard_hook_runs_or_the_turn_fails(bridge, api):
    bridge.agent("reviewer", *GUARD)
    error = bridge.ask("critic", "go", *AGENT, "--allow", "Bash", code=1)["error"]
    assert (error["code"], api.requests) == ("restriction_lost", [])

    trusted = {"projects": {str(bridge.root): {"hasTrustDialogAccepted": True}}}
    bridge.write("../h/.claude.json", trusted)
    api.queue(Reply.bash("touch ran"))
    follow(bridge, error)
    assert bridge.wait("critic")[0]["state"] == "done"
    assert not (bridge.root / "ran").exists()


def test_a_guard_hook_of_a_plugins_agent_fails_the_turn(project, model):
    project.write("kit/agents/reviewer.md", "\n".join(["---", "name: reviewer", *GUARD, "---"]))
    error = project.ask("critic", "go", *AGENT, "--", "--plugin-dir", "kit", code=1)["error"]
    assert (error["code"], model.requests) == ("restriction_lost", [])
    assert "hooks/hooks.json" in error["message"]


def test_an_agent_that_the_settings_name_is_checked_too(project, model):
    path = project.agent("reviewer", "tools: Read", "effort_class: elevated")
    project.write(".claude/settings.json", {"agent": "reviewer"})
    assert project.ask("critic", "one")["effort"] == "high"
    path.unlink()
    assert project.ask("critic", "two", code=1)["error"]["code"] == "agent_missing"
    assert project.ask("bare", "one", "--", "--bare")["state"] == "done"
