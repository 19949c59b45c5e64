"""`set` keeps the session, and a worker can't widen its own permissions."""

import re
import shlex

import pytest

from bridge.testing import Reply
from tests.support.workspace import BASH, codes


@pytest.mark.contract
@pytest.mark.parametrize("tool", ["Bash", "Write"])
def test_the_warning_of_a_denial_gives_the_set_that_mends_it(bridge, api, tool):
    made = bridge.root / ("made it" if tool == "Bash" else "made [1]")
    given = (
        {"command": "touch 'made it'"}
        if tool == "Bash"
        else {"file_path": str(made), "content": ""}
    )
    api.script = lambda request: "ok" if request.after_tool else Reply(tool=tool, tool_input=given)
    first = bridge.ask("b", "make it")
    assert first["denied"] == [{"tool": tool, "input": given}]
    command = re.search("`phanes-bridge (set b --allow .*)`", first["warnings"][0]["message"])[1]
    assert "prefix" not in bridge.run(*shlex.split(command)).stderr
    second = bridge.ask("b", "again")
    assert (second["session_id"], second["denied"], made.exists()) == (
        first["session_id"],
        [],
        True,
    )


def test_a_new_model_keeps_the_session_and_says_what_it_costs(bridge, api):
    first = bridge.ask("b", "one")
    assert (
        "costs the cached prefix" in bridge.run("set", "b", "--model", "claude-sonnet-4-6").stderr
    )
    second = bridge.ask("b", "two")
    assert (second["session_id"], codes(second)) == (first["session_id"], [])
    assert api.requests[-1].model == "claude-sonnet-4-6"


def test_restrictions_add_up_and_lifting_one_is_printed(bridge, api):
    bridge.ask(
        "b", "one", "--", "--disallowedTools", "Write", "--max-turns", "9", "--add-dir", "/tmp"
    )
    bridge.run(
        "set", "b", "--disallow", "Bash", "--", "--disallowedTools", "Edit", "--max-turns", "5"
    )
    bridge.ask("b", "two")
    assert {"Write", "Edit", "Bash"} & set(api.requests[-1].tools) == set()
    command = bridge.json("why", "b")["command"]
    assert ("--max-turns 5" in command, "--max-turns 9" in command, "--add-dir" in command) == (
        True,
        False,
        True,
    )

    assert "no longer disallows Write" in bridge.run("set", "b", "--allow", "Write").stderr
    bridge.ask("b", "three")
    assert {"Write", "Edit", "Bash"} & set(api.requests[-1].tools) == {"Write"}


@pytest.mark.contract
def test_a_new_folder_keeps_the_session(bridge, api):
    first = bridge.ask("b", "one", *BASH)
    bridge.run("set", "b", "--cwd", bridge.write("work/file", "").parent)
    api.queue(Reply.bash("touch made"))
    assert bridge.ask("b", "two")["session_id"] == first["session_id"]
    assert (bridge.root / "work/made").exists()


def test_a_lower_limit_retires_a_generation_that_is_past_it(bridge):
    bridge.fake("result()")
    bridge.ask("b", "one")
    bridge.run("set", "b", "--max-tokens", "10")
    assert bridge.ask("b", "two")["generation"] == 2


@pytest.mark.parametrize(
    "args",
    [[], ["--allow", "Bash(x"], ["--drop", "none"], ["--max-cost", "0"], ["--", "--resume", "x"]],
)
def test_bad_input_changes_nothing(bridge, args):
    bridge.fake("result()")
    bridge.ask("b", "one")
    bridge.run("set", "b", *args, code=2)
    assert "changed" not in bridge.run("logs", "b").stdout


@pytest.mark.contract
def test_a_worker_cannot_write_the_bridges_files(bridge, api):
    project = bridge.at(bridge.root.rename(bridge.root.with_name("app [v2]")))
    project.write(".phanes/bridge.toml", "retries = 1\n")
    project.write("mine/bridge.toml", "approvals = false")
    paths = [".phanes/bridge-templates/reread.md", ".phanes/bridge/x", "sub/.phanes/bridge.toml"]
    writes = [{"file_path": str(project.root / path), "content": "x"} for path in [*paths, "fine"]]
    api.queue(*(Reply(tool="Write", tool_input=given) for given in writes))
    api.queue(
        *map(
            Reply.bash,
            ["echo x > .phanes/bridge.toml", "cp mine/bridge.toml .phanes/", "rm -rf .phanes"],
        )
    )
    (warning,) = project.ask("b", "go", "--permission-mode", "acceptEdits")["warnings"]
    assert "--allow" not in warning["message"]
    assert [(project.root / path).exists() for path in [*paths, "fine"]] == [False] * 3 + [True]
    assert (project.root / ".phanes/bridge.toml").read_text() == "retries = 1\n"


@pytest.mark.parametrize(
    ("grant", "spawns"),
    [
        ([], False),
        (["--allow", "Bash(phanes-bridge status)"], False),
        (["--allow", "Bash(phanes-bridge:*)"], True),
    ],
)
def test_a_worker_does_not_inherit_the_leave_to_run_the_bridge(bridge, api, grant, spawns):
    bridge.write(
        "../h/.claude/settings.json", {"permissions": {"allow": ["Bash(phanes-bridge:*)"]}}
    )
    sub = bridge.write("sub/file", "").parent
    api.queue(Reply.bash("phanes-bridge --project sub ask freer go"))
    bridge.ask("b", "go", *grant)
    assert (sub / ".phanes").exists() == spawns


def test_the_commands_that_grant_anything_refuse_a_worker(bridge, api):
    commands = ["approve b 1", "deny b 1", "set b --allow Edit", "tell b hi", "resume b hi"]
    api.queue(Reply.bash("; ".join(f"phanes-bridge {one}; echo exit $?" for one in commands)))
    bridge.ask("b", "go", *BASH)
    assert re.findall(r"exit (\d)", api.requests[1].prompt) == ["4"] * len(commands)
