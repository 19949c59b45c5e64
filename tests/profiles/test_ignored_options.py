"""An option that claude would pass over is refused, or fails the turn before its launch."""

import json
import stat
import sys

import pytest

from bridge.claude.launch.tool_names import KNOWN_TOOLS, tool_meant_by
from bridge.claude.outcome.replaced_model import replaced_model
from tests.support.hints import follow
from tests.support.workspace import ROOT

pytestmark = pytest.mark.commands_in_process

SERVER = {"command": sys.executable, "args": ["-IS", str(ROOT / "tests/support/mcp_server.py")]}


def mcp_config(**server):
    return ["--mcp-config", json.dumps({"mcpServers": {"tickets": SERVER | server}})]


@pytest.mark.parametrize(
    ("options", "named"),
    [
        (["--", "--disallowedTools", "bash"], "bash"),
        (["--", "--disallowed-tools=Edit,write"], "write"),
        (["--", "--allowedTools", "bash"], "bash"),
        (["--", "--disallowedTools", "--tools", "Read"], "--disallowedTools"),
        (["--", "--disallowedTools", "Bash(rm *"], "Bash(rm *"),
        (["--", "--settings", '{"permissions": {"deny": ["bash"]}}'], "bash"),
        (["--disallow", "Edit(a), Read(.env)"], "one permission rule at a time"),
        (["--disallow", "Wrte"], "Wrte"),
        (["--disallow", "Update(src/**)"], "Update"),
        (["--disallow", "Shell(rm *)"], "Shell"),
        (["--disallow", "BASH(rm *)"], "BASH"),
        (["--", "--max-turns", "0"], "--max-turns"),
        (["--", "--add-dir", ".", "missing"], "missing"),
        (["--", "--system-prompt", "Be brief."], "--system-prompt"),
        (["--", "--settings", '{"effortLevel": "high"}'], "effort"),
        (
            ["--permission-mode", "plan", "--", "--dangerously-skip-permissions"],
            "--permission-mode",
        ),
    ],
)
def test_spawn_and_set_refuse_what_would_be_ignored(project, model, options, named):
    project.agent("reviewer")
    project.ask("open", "go", "--agent", "reviewer")
    for call in (["ask", "new", "go", "--agent", "reviewer"], ["set", "open"]):
        assert named in project.refusal(*call, *options, code=2)["message"]
    assert len(model.requests) == 1


def test_only_a_near_miss_counts_as_a_mistyped_tool():
    names = [*KNOWN_TOOLS, "mcp__a__b", "*", "Artifact", "TaskWait", "RemoteTrigger", "Git(push)"]
    assert list(filter(tool_meant_by, names)) == []
    assert list(map(tool_meant_by, ["Bsah", "Webfetch", "Edits(a)"])) == [
        "Bash",
        "WebFetch",
        "Edit",
    ]


@pytest.mark.contract
def test_claude_says_whether_it_has_a_tool(bridge, api):
    error = bridge.refusal("ask", "a", "go", "--", "--tools", "Read,Bsah", code=2)
    assert ("Bsah" in error["message"], error["hint"]) == (True, "write Bash")
    bridge.ask("a", "go", "--", "--tools", "Read,ReportFindings")
    (request,) = api.requests
    assert {"Bash", "Read", "ReportFindings"} & set(request.tools) == {"Read", "ReportFindings"}


def test_an_added_folder_that_has_gone_fails_the_turn(project):
    (project.root / "extra").mkdir()
    project.ask("a", "one", "--", "--add-dir", "extra")
    (project.root / "extra").rmdir()
    follow(project, project.ask("a", "two", code=1)["error"])
    assert project.wait("a")[0]["state"] == "done"


@pytest.mark.contract
def test_a_model_that_the_settings_forbid_is_not_replaced(bridge, api):
    bridge.write(".claude/settings.json", {"availableModels": ["opus"]})
    error = bridge.ask("a", "go", "--model", "haiku", code=1)["error"]
    assert (error["code"], "haiku" in error["message"]) == ("option_unavailable", True)
    assert api.requests == []
    bridge.run("set", "a", "--model", "opus")
    bridge.run("retry", "a", "--wait")
    assert "opus" in api.requests[0].model


def test_an_alias_that_resolves_to_an_allowed_model_is_no_fault():
    said = 'Model "{}" is restricted by your settings. Using claude-opus-4-5 instead.'
    notices = [{"type": "system", "content": said.format(m)} for m in ("opus", "claude-opus-5")]
    assert [bool(replaced_model(notice)) for notice in notices] == [False, True]


@pytest.mark.contract
@pytest.mark.parametrize(
    ("flags", "named"),
    [
        (["--plugin-dir", "kit"], "plugin"),
        (mcp_config(args=["-c", ""]), "tickets"),
        (mcp_config(args="no list"), "tickets"),
    ],
    ids=["plugin", "server", "invalid server"],
)
def test_a_plugin_or_server_that_was_named_must_load(bridge, api, flags, named):
    bridge.write("kit/.claude-plugin/plugin.json", "{broken")
    error = bridge.ask("a", "go", "--", *flags, code=1)["error"]
    assert (error["code"], named in error["message"]) == ("option_unavailable", True)
    assert api.requests == []


def test_a_server_that_never_answers_fails_the_turn(bridge, api):
    flags = mcp_config(args=["-IS", "-c", "import sys; sys.stdin.read()"])
    error = bridge.ask("a", "go", "--", *flags, env={"MCP_TIMEOUT": "200"}, code=1)["error"]
    assert (error["code"], api.requests) == ("option_unavailable", [])


def test_a_server_is_tried_once_and_then_started_only_by_turns(bridge, api):
    log = bridge.home / "starts"
    bridge.ask("a", "one", "--", *mcp_config(env={"STARTS": str(log)}))
    bridge.ask("a", "two")
    assert ["mcp__tickets__find" in str(request.body) for request in api.requests] == [True, True]
    assert log.read_text().count("started") == 3


def test_a_server_that_fails_later_fails_its_turn_and_is_tried_before_the_next(bridge, api):
    folder = bridge.write("../h/log/starts", "").parent
    bridge.ask("a", "one", "--", *mcp_config(env={"STARTS": str(folder / "starts")}))
    folder.rename(bridge.home / "away")
    errors = [bridge.ask("a", prompt, code=1)["error"] for prompt in ("two", "three")]
    assert ([one["code"] for one in errors], len(api.requests)) == (["option_unavailable"] * 2, 2)
    folder.mkdir()
    follow(bridge, errors[1])
    assert bridge.wait("a")[0]["state"] == "done"


def test_a_model_that_an_unseen_policy_replaces_fails_the_turn(bridge, claude):
    policy = json.dumps({"availableModels": ["opus"]})
    script = f"#!/bin/sh\nexec {claude} --managed-settings '{policy}' \"$@\""
    wrapper = bridge.write("../h/managed", script)
    wrapper.chmod(0o755)
    bridge.env["PHANES_BRIDGE_CLAUDE"] = str(wrapper)
    for prompt in ("one", "two"):
        error = bridge.ask("a", prompt, "--model", "haiku", code=1)["error"]
        assert (error["code"], "haiku" in error["message"]) == ("option_unavailable", True)


def test_an_inline_mcp_config_goes_in_a_private_file(project, model):
    flags = mcp_config(env={"TOKEN": "hunter2"})
    project.ask("a", "go", "--", *flags, "other.json")
    argv = model.requests[0].argv
    private = project.root / argv[-2]
    assert (argv[-3], argv[-1], "hunter2" in str(argv)) == ("--mcp-config", "other.json", False)
    assert (private.read_text(), stat.S_IMODE(private.stat().st_mode)) == (flags[1], 0o600)


@pytest.mark.parametrize(
    "restriction",
    [
        ["--disallow", "Bash(rm *)"],
        ["--permission-mode", "plan"],
        ["--max-cost", "1"],
        ["--", "--tools", "Read"],
        ["--", "--settings", '{"sandbox": {"enabled": true}}'],
    ],
)
def test_an_ask_of_a_closed_name_must_repeat_its_restrictions(project, restriction):
    project.ask("a", "one", "--once", *restriction)
    project.ask("a", "two", "--once", *restriction)
    error = project.refusal("ask", "a", "three")
    assert error["code"] == "handle_closed"
    follow(project, error)
    assert project.wait("a")[0]["state"] == "done"


def test_an_ask_of_a_closed_name_need_not_repeat_what_is_no_restriction(project):
    grants = ["--allow", "Bash", "--permission-mode", "acceptEdits", "--model", "opus"]
    project.ask("a", "one", "--once", *grants)
    assert project.ask("a", "two")["state"] == "done"


@pytest.mark.contract
def test_a_changed_system_prompt_is_sent(bridge, api):
    for name in ("scout", "critic"):
        bridge.write(
            f".claude/agents/{name}.md", f"---\nname: {name}\ndescription: x\n---\nI-{name}"
        )
    bridge.ask("a", "one", "--agent", "scout", "--", "--append-system-prompt", "I-first")
    bridge.ask("fork", "go", "--from", "a", "--agent", "critic")
    bridge.run("set", "a", "--", "--append-system-prompt", "I-second")
    bridge.ask("a", "two")
    bridge.ask("a", "three")
    words = ["scout", "critic", "first", "second"]
    sent = [[word for word in words if f"I-{word}" in one.system] for one in api.requests]
    assert sent == [["scout", "first"], ["critic", "first"], *[["scout", "second"]] * 2]


def test_the_recorded_system_prompt_serves_until_it_changes(project, model):
    project.write("../claude", "#!/bin/sh\necho --system-prompt-snapshot")
    prompt = project.write("prompt.md", "One.")
    project.ask("a", "one", "--", "--append-system-prompt-file", "prompt.md")
    project.ask("fork", "go", "--from", "a")
    prompt.write_text("Two.")
    project.ask("a", "two")
    project.run("recycle", "a")
    project.ask("a", "three")
    project.ask("a", "four")
    afresh = ["--system-prompt-snapshot" in request.argv for request in model.requests]
    assert afresh == [False, False, True, True, False, False]
