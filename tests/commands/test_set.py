"""`set` keeps the session, and a worker can't widen its own permissions."""

import re
import shlex

import pytest

from bridge.testing import Reply
from tests.support.scripted_model import Printed
from tests.support.workspace import BASH, codes

pytestmark = pytest.mark.commands_in_process
MAY_RUN_THE_BRIDGE = {"permissions": {"allow": ["Bash(phanes-bridge:*)"]}}


@pytest.mark.contract
def test_the_hint_of_a_denial_gives_the_set_that_fixes_it(bridge, api):
    made = [bridge.root / "made it", bridge.root / "made [1]"]
    calls = {
        "Bash": {"command": "touch 'made it'"},
        "Write": {"file_path": str(made[1]), "content": ""},
    }
    replies = [*(Reply(tool=tool, tool_input=given) for tool, given in calls.items()), "ok"]
    api.queue(*replies, *replies)
    first = bridge.ask("b", "make them", code=1)
    assert first["denied"] == [{"tool": tool, "input": given} for tool, given in calls.items()]
    command = re.search("`phanes-bridge (set b --allow .*?)`", first["error"]["hint"])[1]
    assert "prefix" not in bridge.run(*shlex.split(command)).stderr
    second = bridge.ask("b", "again")
    assert (second["session_id"], second["denied"]) == (first["session_id"], [])
    assert all(path.exists() for path in made)


def test_a_new_model_keeps_the_session_and_says_what_it_costs(project, model):
    first = project.ask("b", "one")
    assert (
        "costs the cached prefix" in project.run("set", "b", "--model", "claude-sonnet-4-6").stderr
    )
    second = project.ask("b", "two")
    assert (second["session_id"], codes(second)) == (first["session_id"], [])
    assert model.requests[-1].model == "claude-sonnet-4-6"


def test_restrictions_add_up_and_lifting_one_is_printed(project, model):
    flags = ["--disallowedTools", "Write", "--max-turns", "9", "--add-dir", "/tmp"]
    project.ask("b", "one", "--", *flags)
    flags = ["--disallowedTools", "Edit", "--max-turns", "5"]
    project.run("set", "b", "--disallow", "Bash", "--", *flags)
    project.ask("b", "two")
    expected = "--disallowedTools Write Bash Edit --add-dir /tmp --max-turns 5"
    assert " ".join(model.requests[-1].argv).endswith(expected)
    assert project.json("why", "b")["command"].endswith(expected)

    assert "no longer disallows Write" in project.run("set", "b", "--allow", "Write").stderr
    project.ask("b", "three")
    denied = model.requests[-1].settings["permissions"]["deny"]
    assert {"Write", "Edit", "Bash"} & set(denied) == {"Edit", "Bash"}


def test_a_schema_flag_is_refused_over_a_schema_and_replaced_by_a_forks_own(project, model):
    model.script = lambda request: Printed(structured_output={})
    project.write("schema.json", {"title": "A"})
    project.ask("a", "one", "--schema", "schema.json")
    error = project.refusal("set", "a", "--", '--json-schema={"title":"B"}', code=2)
    assert "--schema" in error["message"]
    project.ask("b", "one", "--", "--json-schema", '{"title":"B"}')
    project.ask("fork", "two", "--from", "b", "--schema", "schema.json")
    assert [word for word in model.requests[-1].argv if "title" in word] == ['{"title":"A"}']


@pytest.mark.contract
def test_a_new_folder_and_new_rules_keep_the_session(bridge, api):
    first = bridge.ask("b", "one", *BASH, "--disallowedTools", "Write")
    folder = bridge.write("work/file", "").parent
    bridge.run("set", "b", "--cwd", folder, "--allow", "Write", "--disallow", "Edit")
    api.queue(Reply.bash("touch made"))
    assert bridge.ask("b", "two")["session_id"] == first["session_id"]
    assert (bridge.root / "work/made").exists()
    tools = [{"Write", "Edit"} & set(request.tools) for request in api.requests[:2]]
    assert tools == [{"Edit"}, {"Write"}]


def test_a_lower_limit_retires_a_generation_that_is_past_it(project):
    project.ask("b", "one")
    project.run("set", "b", "--max-tokens", "10")
    assert project.ask("b", "two")["generation"] == 2


@pytest.mark.parametrize(
    "args",
    [[], ["--allow", "Bash(x"], ["--drop", "none"], ["--max-cost", "0"], ["--", "--resume", "x"]],
)
def test_bad_input_changes_nothing(project, args):
    project.ask("b", "one")
    project.run("set", "b", *args, code=2)
    assert "changed" not in project.run("logs", "b").stdout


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
    ("grant", "denied"),
    [
        ([], ["Bash(phanes-bridge:*)"]),
        (["--allow", "Bash(phanes-bridge status)"], ["Bash(phanes-bridge -*)"]),
        (["--", "--allowedTools", "Bash(phanes-bridge:*)"], []),
        (["--allow", "Bash(phanes-bridge:*)"], []),
    ],
)
def test_only_a_workers_own_rule_lets_it_run_the_bridge(project, model, grant, denied):
    project.write("../h/.claude/settings.json", MAY_RUN_THE_BRIDGE)
    project.ask("b", "go", *grant)
    rules = model.requests[0].settings["permissions"]["deny"]
    assert [rule for rule in rules if re.match(r"Bash\(phanes-bridge(:| -)", rule)] == denied


def test_a_worker_does_not_inherit_the_permission_to_run_the_bridge(bridge, api):
    bridge.write("../h/.claude/settings.json", MAY_RUN_THE_BRIDGE)
    bridge.write("sub/file", "")
    ran = []
    for rule in ("Read", "Bash(phanes-bridge status)", "Bash(phanes-bridge:*)"):
        api.queue(Reply.bash("phanes-bridge --project sub ask freer go --from nobody"))
        turn = bridge.ask(f"b{len(ran)}", "go", "--allow", rule)
        ran.append(not turn["denied"] and "nobody" in api.requests[-1].prompt)
    assert ran == [False, False, True]


def test_the_commands_that_grant_anything_refuse_a_worker(bridge, api):
    commands = ["approve b 1", "deny b 1", "set b --allow Edit", "tell b hi", "resume b hi"]
    api.queue(Reply.bash("; ".join(f"phanes-bridge {one}; echo exit $?" for one in commands)))
    bridge.ask("b", "go", *BASH)
    assert re.findall(r"exit (\d)", api.requests[1].prompt) == ["4"] * len(commands)
