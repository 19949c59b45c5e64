"""Every stored option shows at the API or in what the worker does, however its turn came about.

A new option fails the first test until it has an entry in `SEEN`, `LIMITS` or `CHECKED`.
"""

import json
import re
from types import SimpleNamespace

import pytest

from bridge.model.options import STORED, SetOptions, flag_of, options_of
from bridge.testing import Reply
from tests.support.scripted_model import Shell
from tests.support.workspace import codes, until

PROBE = 'echo "$0 ran in $PWD with $WORD"'
CALLS = ("sh first.sh", "sh second.sh", "mkdir -p made", "sh unlisted.sh")
SPAWN = [
    *("--model", "opus", "--permission-mode", "acceptEdits", "--approvals", "--max-cost", "70"),
    *("--allow", "Bash(sh first.sh)", "--disallow", "NotebookEdit", "--cwd", "one", "--worktree"),
    *("--agent", "prober", "--baseline", "high", "--schema", "schema.json"),
    *("--", "--append-system-prompt", "I-first", "--settings", '{"env": {"WORD": "first"}}'),
]
SET = [
    *("--model", "sonnet", "--permission-mode", "default", "--no-approvals", "--max-cost", "90"),
    *("--allow", "Bash(sh second.sh)", "--disallow", "Write"),
    *("--", "--append-system-prompt", "I-second", "--settings", '{"env": {"WORD": "second"}}'),
]
# For each option: how it is seen, its value after `SPAWN`, and its value after `SET`.
SEEN = {
    "model": (lambda run: run.request.model.split("-")[1], "opus", "sonnet"),
    "permission_mode": (lambda run: "mkdir -p made" in run.denied, False, True),
    "approvals": (lambda run: "request_lapsed" in codes(run.turn), True, False),
    "allow": (lambda run: re.findall(r"(\w+).sh ran", run.said), ["first"], ["first", "second"]),
    "disallow": (lambda run: {"NotebookEdit", "Write"} & set(run.request.tools), {"Write"}, set()),
    "cwd": (lambda run: re.search(r"/(\w+) with", run.said)[1], "one", "two"),
    "max_cost": (lambda run: round(float(re.findall(r"/\$([\d.]+)", run.said)[-1]), -1), 70, 90),
    "flags": (
        lambda run: re.findall("I-(first|second)", run.request.system),
        ["first"],
        ["second"],
    ),
    "claude_settings": (lambda run: re.search(r"/\w+ with (\w+)", run.said)[1], "first", "second"),
    "schema": (lambda run: "StructuredOutput" in run.request.tools, True, True),
    "worktree": (lambda run: bool(re.search(r"ran in \S+/\.phanes/", run.said)), True, True),
    "agent": (lambda run: "You review." in run.request.system, True, True),
    "baseline": (lambda run: run.request.effort, "high", "high"),
}
LIMITS = {"timeout": "7001", "max_tokens": "70001", "max_resumes": "2", "effort": "xhigh"}
CHECKED = {"check": "exit 7", "reworks": "1", "protect": "kept"}


def test_every_stored_option_is_looked_for():
    assert {*SEEN, *LIMITS, *CHECKED, "from_"} == {*STORED, "effort"}
    changed = {name for name, (_, first, second) in SEEN.items() if first != second}
    assert {*changed, *LIMITS, *CHECKED, "preset"} == {*options_of(SetOptions), "claude_settings"}


def probing(request):
    if "handoff digest" in request.prompt:
        return "the digest"
    if request.after_tool:
        return Reply(tool="StructuredOutput", tool_input={})
    return Reply(beside=[Reply.bash(command) for command in CALLS])


@pytest.mark.commands_in_process
def test_options_arrive_on_a_spawn_a_resume_a_fork_a_recycle_and_after_set(bridge, api):
    api.script = probing
    bridge.agent("prober")
    bridge.write("schema.json", {"type": "object"})
    scripts = [f"{folder}/{name}.sh" for folder in ("one", "two") for name in ("first", "second")]
    bridge.repository(**dict.fromkeys(scripts, PROBE))
    bridge.env["PHANES_BRIDGE_APPROVAL_TIMEOUT"] = "0.01"

    def seen(name, prompt, *options):
        bridge.run("ask", name, prompt, *options, code=None)  # It may return to ask for a decision.
        turn = until(lambda: (t := bridge.wait(name, code=None)[0])["state"] != "running" and t)
        assert turn["state"] == "done", turn["error"]
        request = api.requests[-1]
        run = SimpleNamespace(
            turn=turn, request=request, said=request.prompt, denied=json.dumps(turn["denied"])
        )
        return {name: see(run) for name, (see, _, _) in SEEN.items()}

    first, second = ({name: entry[n] for name, entry in SEEN.items()} for n in (1, 2))
    assert seen("a", "the spawn", *SPAWN) == first
    assert seen("a", "the resume") == first
    assert seen("fork", "the fork", "--from", "a") == first
    assert "the resume" in api.requests[-1].history
    bridge.run("recycle", "a")
    assert seen("a", "the successor") == first
    assert "the digest" in api.requests[-1].history
    bridge.run("set", "a", "--cwd", bridge.status("a")["cwd"] + "/../two", *SET)
    assert seen("a", "after set") == second


@pytest.mark.parametrize("name", LIMITS)
@pytest.mark.parametrize("way", ["spawn", "resume", "fork", "recycle", "set"])
def test_a_limit_or_an_effort_holds_however_the_turn_came_about(project, model, name, way):
    limit = [flag_of(name), LIMITS[name]]
    if way != "spawn":
        project.ask("source" if way == "fork" else "a", "one", *([] if way == "set" else limit))
    if way in ("recycle", "set"):
        project.run(way, "a", *(limit if way == "set" else []))
    options = {"spawn": limit, "fork": ["--from", "source"]}.get(way, [])
    if name == "max_tokens":
        model.script = lambda request: Reply(output_tokens=70002)
    turn = project.ask("a", "go", *options)
    if name == "timeout":
        assert project.sql("SELECT allowed_s FROM processes ORDER BY id")[-1] == (7001,)
    elif name == "effort":
        assert model.requests[-1].effort == "xhigh"
    elif name == "max_tokens":
        assert turn["retired"] == "tokens"
    else:
        reasons = [project.ask("a", prompt)["retired"] for prompt in ("more", "again")]
        assert reasons == (["resumes", None] if way in ("resume", "set") else [None, "resumes"])


@pytest.mark.parametrize("way", ["spawn", "resume", "fork", "recycle", "set"])
@pytest.mark.long
def test_a_check_and_a_protection_hold_however_the_turn_came_about(project, model, way):
    project.repository(kept="as it was")
    given = [word for name, value in CHECKED.items() for word in (flag_of(name), value)]
    if way != "spawn":
        first = [] if way == "set" else [*given, "--no-check"]
        project.ask("source" if way == "fork" else "a", "one", *first)
    if way in ("recycle", "set"):
        project.run(way, "a", *(given if way == "set" else []))
    options = {"spawn": given, "fork": ["--from", "source"]}.get(way, [])
    model.queue("ok", Shell("echo changed > kept"))
    turn = project.ask("a", "go", *options, code=1)
    assert (turn["checks"][0]["exit_code"], turn["reworks"]) == (7, 1)
    assert "kept" in turn["error"]["message"]
