"""`doctor`, and the refusal of a system that is not supported."""

import sys

import pytest

from bridge import BridgeError
from bridge.system import tree
from bridge.system.support import require_supported
from bridge.testing import Reply
from tests.support.workspace import BASH, kill

pytestmark = pytest.mark.commands_in_process


def found(workspace, level, **options):
    findings = workspace.json("doctor", **options)["findings"]
    return [
        f"{one['file']}: {one['message']}; {one['fix']}"
        for one in findings
        if one["level"] == level
    ]


@pytest.mark.contract
def test_a_sound_project_passes_with_no_model_call_and_no_secret_shown(bridge, api):
    bridge.write(".phanes/bridge.toml", "retries = 1")
    shown = bridge.run("doctor", env={"PHANES_BRIDGE_TIMEOUT": "90"}).stdout
    for fact in [
        "(Claude Code), has the flags",
        "retries = 1 (.phanes/bridge.toml)",
        "timeout = 90s (PHANES_BRIDGE_TIMEOUT)",
    ]:
        assert fact in shown
    assert bridge.env["ANTHROPIC_API_KEY"] not in shown
    assert (api.requests, bridge.state.exists()) == ([], False)


def test_each_fault_is_reported_although_there_are_others(project):
    project.write(".phanes/bridge.toml", "retries = -1")
    project.write(".phanes/bridge/ledger.db", "garbage" * 100)
    project.write(".phanes/bridge-templates/handoff.md", b"\xff")
    project.write("reports", "a file in the way")
    old = project.write("old-claude", "#!/bin/sh\necho --print --output-format --resume --settings")
    old.chmod(0o755)
    faults = "\n".join(found(project, "fault", env={"PHANES_BRIDGE_CLAUDE": str(old)}, code=1))
    for cause in ["retries", "no --session-id, --effort", "damaged", "written to", "handoff.md"]:
        assert cause in faults


def test_a_key_that_overrides_a_subscription_is_a_warning(project):
    assert found(project, "warning") == []
    project.write("../h/.claude/.credentials.json", "{}")
    (warning,) = found(project, "warning")
    assert "ANTHROPIC_API_KEY" in warning


def test_leftover_processes_are_listed(bridge, api):
    start = "subprocess.Popen(['sleep', '600'], start_new_session=True)"
    serve = f'{sys.executable} -c "import subprocess; print({start}.pid)"'
    api.queue(Reply.bash(f"{serve} > service.pid 2>&1"))
    bridge.ask("critic", "serve", *BASH, env={"PHANES_BRIDGE_KEEP_BACKGROUND": "yes"})
    pid = bridge.pid_in("service.pid")
    warnings = found(bridge, "warning")
    kill(pid)
    assert [f"pid {pid} has outlived critic#1" in warning for warning in warnings] == [True]


@pytest.mark.parametrize(
    ("size", "level", "said"),
    [
        (34_999, "ok", "OK, 34,999"),
        (35_000, "warning", "SOFT-BREACH"),
        (40_000, "warning", "20,000 must go"),
        (40_001, "fault", "CROP-REQUIRED, 40,001 characters, of which 100 are protected"),
    ],
)
def test_hot_file_budgets_hold_in_a_phanes_project_alone(project, size, level, said):
    pinned = "<!-- pinned:a x -->\n## 🛑 in\n<!-- /pinned:a -->"
    protected = f"{pinned}\n```\n# code\n```\n".ljust(99, "é") + "\n"
    project.write("CLAUDE.local.md", f"{protected}## Other\n".ljust(size, "é"))
    assert "CLAUDE.local.md" not in project.run("doctor").stdout
    project.write(".phanes/config.json", {"phanesVersion": "3.3.1"})
    assert said in "".join(found(project, level, code=int(level == "fault")))


def test_template_stamps_must_have_the_projects_version(project):
    project.write(".phanes/config.json", '\ufeff{"phanesVersion": "3.3.1"}')
    project.write(
        ".claude/template/report.md", "# Report\r\n<!-- phanes-template v3.3.1 report -->"
    )
    project.write(".claude/template/agent-definition.md", "phanes-template v3.3 agent-definition")
    (fault,) = found(project, "fault", code=1)
    assert fault.startswith(".claude/template/agent-definition.md: ")


def test_native_windows_is_refused(monkeypatch):
    monkeypatch.setattr(sys, "platform", "win32")
    with pytest.raises(BridgeError, match="Windows"):
        require_supported()


def test_what_is_wrong_comes_first_and_defaults_are_left_to_json(project):
    project.write(".phanes/bridge.toml", "retries = 1")
    project.write("reports", "a file in the way")
    shown = project.run("doctor", code=1).stdout
    assert shown.startswith("fault")
    assert ("retries = 1" in shown.splitlines()[-2], "max_tokens" in shown) == (True, False)
    assert "max_tokens = 400000 (default)" in "".join(found(project, "ok", code=1))


def test_where_orphans_can_escape_it_does_not_promise_that_none_is_left(project, monkeypatch):
    monkeypatch.setattr(tree, "can_adopt_orphans", lambda: False)
    assert "none is left over, unless it hides its environment" in project.run("doctor").stdout
