"""A restriction in Claude Code's settings holds, or the turn doesn't start."""

import json
import sys

import pytest

from bridge.claude.config.restrictions import restrictions_in_file
from bridge.testing import Reply
from tests.support.hints import follow
from tests.support.workspace import codes, hook

pytestmark = pytest.mark.commands_in_process

SETTINGS = ".claude/settings.json"
NO_ENV = {"permissions": {"deny": ["Read(.env)"]}}
MISTYPED = {"cleanupPeriodDays": "30"}
LOCKED = ("--managed-settings", '{"allowManagedPermissionRulesOnly": true}')


def with_comma(settings):
    return json.dumps(settings)[:-1] + ",}"


def reading_env(bridge):
    return Reply(tool="Read", tool_input={"file_path": str(bridge.write(".env", "hunter2"))})


def writing(path):
    return Reply(tool="Write", tool_input={"file_path": str(path), "content": ""})


@pytest.mark.parametrize(
    ("text", "restricts"),
    [
        (with_comma(NO_ENV), True),
        (with_comma(NO_ENV).encode("utf-16"), True),
        ("// mine\n{permissions: {'deny': ['Bash']}}", True),
        (with_comma(hook("PreToolUse", "./guard")), True),
        (with_comma({"sandbox": {"enabled": True}}), True),
        (with_comma({"permissions": {"defaultMode": "plan"}}), True),
        ('{"permissions": {"deny": ["Bash"]}, "permissions": {}}', True),
        ('{"permissions": {"deny": "Bash"}}', True),
        ('{"disallowedTools": ["Bash"]}', True),
        (json.dumps(hook("preToolUse", "./guard")), True),
        ('{"sandbox": {"filesystem": {"denyRead": ["~/.ssh"]}}}', True),
        (with_comma({"sandbox": {"excludedCommands": ["git"], "enabled": True}}), True),
        (with_comma({"env": {"ANTHROPIC_BEDROCK_BASE_URL": "http://127.0.0.1:1"}}), True),
        ('{"env": {"CLAUDE_CODE_USE_MANTLE": "1"}}', True),
        ('{"allowedMcpServers": [{"serverName": "tickets"}]}', True),
        (with_comma({"env": {"ANTHROPIC_MODEL": "opus"}}), False),
        (with_comma({"permissions": {"allow": ["Bash(cargo deny:*)", "Bash(x ask:*)"]}}), False),
        (with_comma({"permissions": {"allow": ["Bash"], "deny": [], "ask": []}}), False),
        (with_comma({"permissions": {"defaultMode": "acceptEdits"}}), False),
        (with_comma({"sandbox": {"enabled": False}} | hook("Stop", "say done")), False),
        (with_comma({"sandbox": {"enabled": False}, "voice": {"enabled": True}}), False),
        ('{"env": {"DENY": "1"}}', False),
        ("", False),
    ],
)
def test_a_restriction_is_found_in_a_file_as_people_save_it(project, text, restricts):
    assert bool(restrictions_in_file(str(project.write(SETTINGS, text)))[0]) == restricts


@pytest.mark.contract
def test_a_turn_waits_until_the_file_with_its_deny_rule_is_valid(bridge, api):
    bridge.write(SETTINGS, NO_ENV | MISTYPED)
    error = bridge.ask("critic", "one", code=1)["error"]
    assert (error["code"], api.requests) == ("restriction_lost", [])
    assert SETTINGS in error["message"]
    assert "cleanupPeriodDays" in error["message"]

    bridge.write(SETTINGS, NO_ENV)
    api.queue(reading_env(bridge))
    follow(bridge, error)
    assert bridge.wait("critic")[0]["state"] == "done"
    assert "hunter2" not in api.requests[-1].history


def test_each_way_of_losing_a_restriction_fails_a_resume(bridge, api):
    bridge.write(SETTINGS, NO_ENV | hook("PreToolUse", "true"))
    bridge.ask("critic", "one")
    for settings in [
        with_comma(NO_ENV),
        hook("PreToolUse", "true") | MISTYPED,
        {"permission": NO_ENV["permissions"]},
        {"permissions": {"deny": ["Bash(rm *"]}},
        {"permissions": {"deny": ["Raed(.env)"]}},
    ]:
        bridge.write(SETTINGS, settings)
        assert bridge.ask("critic", "two", code=1)["error"]["code"] == "restriction_lost", settings
    assert len(api.requests) == 1


def test_a_dropped_file_whose_rules_hold_elsewhere_only_warns(bridge):
    bridge.write(SETTINGS, NO_ENV)
    bridge.write(".claude/settings.local.json", NO_ENV | MISTYPED)
    assert codes(bridge.ask("critic", "one")) == ["settings_ignored"]


def test_invalid_json_fails_the_turn_even_if_claude_cannot_be_asked(project, model):
    project.write(SETTINGS, with_comma(NO_ENV))
    assert project.ask("critic", "one", code=1)["error"]["code"] == "restriction_lost"
    assert model.requests == []


@pytest.mark.contract
def test_every_deny_rule_holds_under_a_policy_that_voids_the_settings(bridge, api):
    bridge.write(SETTINGS, {"permissions": {"deny": ["Read(.env)", "Edit(/theirs)"]}})
    paths = [bridge.root / name for name in ("free", "ours", "theirs", ".phanes/bridge.toml")]
    api.queue(Reply(beside=[reading_env(bridge), *map(writing, paths)]))
    options = ["--permission-mode", "acceptEdits", "--disallow", "Edit(/ours)"]
    bridge.ask("builder", "go", *options, "--", *LOCKED, code=None)
    assert [path.name for path in paths if path.exists()] == ["free"]
    assert "hunter2" not in api.requests[-1].history


def test_the_projects_deny_rules_hold_where_claude_skips_its_settings(bridge, api):
    bridge.write(SETTINGS, NO_ENV)
    api.queue(reading_env(bridge))
    bridge.ask("critic", "go", "--", "--restricted")
    assert api.requests[-1].after_tool
    assert "hunter2" not in api.requests[-1].history


@pytest.mark.contract
@pytest.mark.skipif(sys.platform != "linux", reason="only there does it need other programs")
def test_a_sandbox_that_cannot_start_fails_the_turn(bridge, api):
    bridge.write(SETTINGS, {"sandbox": {"enabled": True}})
    turn = bridge.ask("a", "go", env={"PATH": str(bridge.home)}, code=1)
    assert (turn["error"]["code"], api.requests) == ("restriction_lost", [])


@pytest.mark.contract
def test_a_worker_cannot_move_itself_to_a_worktree_of_its_own(bridge, api):
    bridge.repository(a="")
    api.queue(Reply(tool="EnterWorktree", tool_input={"name": "away"}))
    bridge.ask("a", "go")
    assert (len(api.requests), "away" in bridge.git("worktree", "list")) == (2, False)
