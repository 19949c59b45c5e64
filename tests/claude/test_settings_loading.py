"""Settings and variables that would defeat a restriction, a session or the effort pin unseen."""

import json
import shutil
import subprocess

import pytest

from bridge.claude.launch.hook_support import why_hooks_are_off
from bridge.model.effort import Effort
from bridge.model.profile import Profile
from bridge.testing import Reply
from tests.support.hints import follow
from tests.support.workspace import BASH, codes

pytestmark = pytest.mark.commands_in_process

NO_HISTORY = {"CLAUDE_CODE_SKIP_PROMPT_HISTORY": "1"}


def count_questions(bridge, claude):
    """Put a script before claude. The function that it returns says how often claude was asked."""
    log = bridge.write("../h/launches", "")
    script = bridge.write("../h/counting", f'#!/bin/sh\necho "$*" >> {log}\nexec {claude} "$@"\n')
    script.chmod(0o755)
    bridge.env["PHANES_BRIDGE_CLAUDE"] = str(script)
    return lambda: log.read_text().count("--input-format")


def manage(bridge, settings):
    """Run the bridge in a mount namespace of its own, whose /etc has those managed settings."""
    layer = bridge.write("../etc/claude-code/managed-settings.d/10.json", settings).parents[2]
    mount = f'mount -t overlay overlay -o lowerdir={layer}:/etc /etc && exec "$@"'
    private = ["unshare", "--mount", "--propagation", "private", "sh", "-c", mount, "sh"]
    if not shutil.which("unshare") or subprocess.run([*private, "true"]).returncode:
        pytest.skip("a private mount namespace is not permitted here")
    bridge.program = [*private, *bridge.program]


def test_claude_is_asked_once_at_spawn_and_again_only_after_a_change(bridge, claude):
    asked = count_questions(bridge, claude)
    bridge.ask("plain", "one")
    assert asked() == 0

    bridge.agent("reviewer")
    bridge.write(".claude/settings.json", {"permissions": {"deny": ["Bash"]}})
    bridge.ask("critic", "one", "--agent", "reviewer")
    assert (codes(bridge.ask("critic", "two")), asked()) == ([], 1)

    bridge.write(".claude/settings.json", '{"permissions": {"allow": ["Bash"]},}')
    later = [codes(bridge.ask("critic", prompt)) for prompt in ("three", "four")]
    assert (later, asked()) == ([["settings_ignored"]] * 2, 2)


@pytest.mark.contract
def test_each_file_that_is_not_in_force_is_named_by_doctor(bridge):
    mistyped = {"permissions": {"deny": ["Bash"]}, "cleanupPeriodDays": "30"}
    paths = [
        bridge.write(".claude/settings.json", mistyped),
        bridge.write(".claude/settings.local.json", '{"permissions": {"deny": ["Bash"]},}'),
        bridge.write("../h/.claude/settings.json", {"permissions": {"deny": ["Bash(rm *"]}}),
    ]
    paths = sorted(str(path.resolve()) for path in paths)
    faults = [one for one in bridge.json("doctor", code=1)["findings"] if one["level"] == "fault"]
    assert sorted(str(bridge.root / one["file"]) for one in faults) == paths


def test_a_file_that_the_flags_leave_out_is_no_warning(bridge):
    bridge.write(".claude/settings.json", "{,}")
    assert codes(bridge.ask("critic", "one", "--", "--setting-sources", "user")) == []


def test_settings_that_are_nested_too_deep_are_refused(project):
    deep = '{"a":' * 900 + "1" + "}" * 900
    assert "nested" in project.refusal("ask", "a", "p", "--", "--settings", deep, code=2)["message"]


@pytest.mark.parametrize(
    ("settings", "source"),
    [
        ({"allowManagedHooksOnly": True}, "agent"),
        ({"strictPluginOnlyCustomization": ["hooks"]}, "agent"),
        ({"allowManagedHooksOnly": True, "allowManagedPermissionRulesOnly": True}, "ledger"),
    ],
)
def test_no_tool_runs_for_the_digest_under_managed_settings(bridge, api, settings, source):
    manage(bridge, settings | {"permissions": {"allow": ["Bash"]}})
    bridge.ask("critic", "one", *BASH)
    api.queue(Reply.bash("touch ran"), "the digest")
    bridge.run("recycle", "critic")
    assert bridge.json("digest", "critic")["source"] == source
    assert not (bridge.root / "ran").exists()


def test_managed_settings_that_beat_the_bridges_own_are_told(bridge, api):
    manage(bridge, {"env": NO_HISTORY | {"CLAUDE_CODE_EFFORT_LEVEL": "low"}})
    turn = bridge.ask("critic", "one", code=1)
    assert (turn["error"]["code"], codes(turn)) == ("option_unavailable", ["session_not_kept"])
    follow(bridge, turn["error"])
    assert bridge.wait("critic")[0]["effort"] == api.requests[0].effort == "low"


def test_a_shell_prefix_does_not_let_a_tool_run_for_the_digest(bridge, api):
    bridge.env["CLAUDE_CODE_SHELL_PREFIX"] = shutil.which("true")
    bridge.ask("critic", "one", "--permission-mode", "acceptEdits")
    write = {"file_path": str(bridge.root / "ran"), "content": ""}
    api.queue(Reply(tool="Write", tool_input=write), "the digest")
    bridge.run("recycle", "critic")
    assert not (bridge.root / "ran").exists()


def test_a_session_is_kept_although_history_is_switched_off(bridge, api):
    bridge.env |= NO_HISTORY
    bridge.write(".claude/settings.json", {"env": NO_HISTORY})
    first, second = bridge.ask("critic", "the first prompt"), bridge.ask("critic", "two")
    assert second["session_id"] == first["session_id"]
    assert len(api.requests) == 2
    assert "the first prompt" in api.requests[-1].history


def mode_of(bridge, turn):
    entries = map(json.loads, bridge.transcript(turn["session_id"]).read_text().splitlines())
    return {entry["permissionMode"] for entry in entries if "permissionMode" in entry}


@pytest.mark.contract
def test_a_worker_for_which_nobody_named_a_mode_runs_in_the_default_one(bridge):
    assert mode_of(bridge, bridge.ask("critic", "one")) == {"default"}


@pytest.mark.parametrize("mode", ["acceptEdits", "auto"])
def test_a_mode_that_the_settings_name_is_kept(bridge, mode):
    bridge.write("../h/.claude/settings.json", {"permissions": {"defaultMode": mode}})
    assert mode_of(bridge, bridge.ask("critic", "one")) == {mode}


def test_a_key_beside_a_subscription_warns_at_spawn(project):
    project.write("../h/.claude/.credentials.json", "{}")
    turn = project.ask("critic", "one")
    assert codes(turn) == ["api_key_billed"]
    assert project.env["ANTHROPIC_API_KEY"] not in json.dumps(turn)


def test_the_handles_effort_and_model_beat_those_of_the_extra_body(bridge, api):
    body = {"output_config": {"effort": "low"}, "model": "claude-haiku-4-5", "custom": 1}
    env = {"CLAUDE_CODE_EXTRA_BODY": json.dumps(body)}
    assert codes(bridge.ask("critic", "one", "--effort", "high", "--model", "opus", env=env)) == []
    (request,) = api.requests
    assert (request.effort, "opus" in request.model, request.body["custom"]) == ("high", True, 1)


@pytest.mark.parametrize(
    ("flags", "env", "project", "reason", "questions"),
    [
        ([], {"CLAUDE_CODE_SIMPLE": "0"}, {}, None, 0),
        (["--bare"], {}, {}, "it runs with --bare", 0),
        ([], {"CLAUDE_CODE_SAFE_MODE": "1"}, {}, "CLAUDE_CODE_SAFE_MODE is set", 0),
        (["--setting-sources", "user"], {}, {"disableAllHooks": True}, None, 0),
        ([], {}, {"disableAllHooks": True}, "its settings have disableAllHooks", 1),
        ([], {}, {"disableAllHooks": True, "cleanupPeriodDays": "30"}, None, 1),
    ],
)
def test_why_hooks_are_off(bridge, claude, flags, env, project, reason, questions):
    asked = count_questions(bridge, claude)
    bridge.write(".claude/settings.json", project)
    program = bridge.env["PHANES_BRIDGE_CLAUDE"]
    profile = Profile(program, str(bridge.root), None, Effort.MEDIUM, 1, 1, flags, {})
    assert (why_hooks_are_off(profile, bridge.env | env), asked()) == (reason, questions)
