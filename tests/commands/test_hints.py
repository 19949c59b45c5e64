"""Every `next:` command runs as printed, from anywhere, and is the thing that helps."""

import re
import shlex

import pytest

from bridge.model.codes import ErrorCode
from bridge.rules.ending_hints import hint
from bridge.testing import Reply
from tests.support.scripted_model import HANG, Died, Printed

# How the first invocation ends, and the options that it needs for that. Later ones answer.
FAULTS = {
    ErrorCode.AGENT_MISSING: [Died("--agent 'x' not found")],
    ErrorCode.API_ERROR: [Reply(status=404)],
    ErrorCode.AUTH: [Reply(status=401)],
    ErrorCode.BLOCKED: [Printed(num_turns=0)],
    ErrorCode.BUDGET: [Printed(subtype="error_max_budget_usd"), "--max-cost", "0.01"],
    ErrorCode.CHECK_FAILED: ["ok", "--check", "! mkdir tried", "--reworks", "0"],
    ErrorCode.CLAUDE_ERROR: [Printed(subtype="novel")],
    ErrorCode.HALTED: [Printed(terminal_reason="hook_stopped")],
    ErrorCode.INTERRUPTED: [Printed(terminal_reason="aborted_tools")],
    ErrorCode.LAUNCH_FAILED: [Died("error: unknown option '--typo'"), "--", "--typo", "x"],
    ErrorCode.MAX_TURNS: [Printed(subtype="error_max_turns")],
    ErrorCode.NO_RESULT: [Died()],
    ErrorCode.NO_STRUCTURED_OUTPUT: [Printed(), "--", "--json-schema", "{}"],
    ErrorCode.OUTPUT_LIMIT: [Printed(stop_reason="max_tokens")],
    ErrorCode.REFUSED: [Printed(stop_reason="refusal")],
    ErrorCode.RESTRICTION_LOST: [Died("Error: sandbox required but unavailable: no bwrap")],
    ErrorCode.TIMEOUT: [HANG, "--timeout", "0.1"],
    ErrorCode.USAGE_LIMIT: [Reply("You've hit your limit", status=429)],
}


def from_afar(workspace):
    """A caller in another folder, whose project has a space in its name."""
    folder = workspace.root / "my app"
    folder.mkdir()

    def run(*args):
        return workspace.run("--project", folder, *args, cwd=workspace.home, code=None)

    return run


@pytest.fixture
def afar(project):
    return from_afar(project)


def follow(workspace, printed):
    """Run the hint's commands in order, up to an alternative. Returns their number."""
    (advice,) = re.findall(r"(?m)^next: (.*)", printed)
    commands = re.findall(
        r"`phanes-bridge (.*?)`", re.split(r"[,;] or |; for a mistyped", advice)[0]
    )
    for command in commands:
        assert command.startswith("--project ")
        done = workspace.run(*shlex.split(command), cwd=workspace.home, code=None)
        assert done.returncode == 0 or "doctor" in command, (command, done.stderr)
    return len(commands)


def test_every_ending_that_has_a_hint_of_its_own_is_tried_here():
    default = hint(ErrorCode.INTERNAL, "b").worded()
    with_own = {code for code in ErrorCode if hint(code, "b").worded() != default}
    of_tasks = {ErrorCode.WORKER_BLOCKED}  # tests/runs/test_landing.py follows this one
    assert with_own == {*FAULTS, ErrorCode.STOPPED, ErrorCode.LOOP, *of_tasks}


@pytest.mark.parametrize("code", FAULTS)
def test_the_hint_of_each_ending_gets_the_work_done(project, model, afar, code):
    fault, *options = FAULTS[code]
    model.queue(fault)
    model.script = lambda request: Printed(structured_output={})
    failed = afar("ask", "b", "go", *options)
    assert f"({code})" in failed.stderr or f"b#1 {code}" in failed.stderr
    assert follow(project, failed.stderr)
    if code is ErrorCode.REFUSED:
        afar("resume", "b", "in other words")
    assert afar("wait", "b").returncode == 0


def test_the_hint_of_a_stopped_turn_gets_the_work_done(project, model, afar):
    model.queue(HANG)
    afar("spawn", "b", "go")
    afar("stop", "b")
    stopped = afar("wait", "b")
    assert "b#1 stopped" in stopped.stderr
    assert follow(project, stopped.stderr)
    assert afar("wait", "b").returncode == 0


@pytest.mark.commands_in_process
def test_the_hint_of_a_loop_gets_the_work_done(bridge):
    afar = from_afar(bridge)
    bridge.env["PHANES_BRIDGE_MAX_REPEATS"] = "5"
    bridge.fake("repeat(9); hang()")
    failed = afar("ask", "b", "go")
    assert "(loop)" in failed.stderr
    bridge.fake("result()")
    assert follow(bridge, failed.stderr)
    assert afar("wait", "b").returncode == 0


@pytest.mark.parametrize(
    "command",
    [
        "status nobody", "result idle#9", "stop", "stauts", "spawn idle p", "resume closed p",
        "ask idle p --model other", "resume spent p", "retry idle", "digest idle", "approve idle 1",
        "set idle", "set idle --drop x", "result stopped#1", "spawn ../x p",
        "spawn x p --efort low",
    ],
)  # fmt: skip
def test_the_hint_of_each_error_runs(project, model, afar, command):
    model.script = lambda request: Died() if request.prompt == "fail" else "ok"
    name = re.search("idle|closed|spent|stopped|$", command)[0]
    if name:
        afar(
            "ask",
            name,
            "fail" if name == "stopped" else "go",
            "--max-cost",
            "0.01" if name == "spent" else "1",
        )
    if name in ("closed", "stopped"):
        afar("close", name)
    assert follow(project, afar(*command.split()).stderr)


def test_a_single_turn_that_strict_fails_leaves_its_handle_open(project, model):
    model.queue(
        Printed(permission_denials=[{"tool_name": "Bash", "tool_input": {"command": "npm test"}}])
    )
    project.ask("a", "go", "--once", "--strict", code=1)
    project.run("set", "a", "--allow", "Bash(npm test)")
    project.ask("b", "go", "--once", "--strict")
    assert [project.status(name)["state"] for name in "ab"] == ["idle", "closed"]


@pytest.mark.commands_in_process
@pytest.mark.parametrize(
    ("error", "advice"),
    [
        (Reply("model: nope", status=404), "set b --model MODEL"),
        (Reply("prompt is too long: 300000 tokens > 200000 maximum", status=400), "shorten"),
    ],
    ids=["no such model", "too long"],
)
def test_an_error_that_a_retry_would_repeat_gets_its_own_cure(bridge, api, error, advice):
    api.script = lambda request: error
    failed = from_afar(bridge)("ask", "b", "go", "--model", "nope")
    assert advice in failed.stderr
    api.script = lambda request: Reply()
    assert follow(bridge, failed.stderr)
    assert bridge.run("--project", bridge.root / "my app", "wait", "b").stdout == "ok\n"


def test_the_hint_for_a_closed_handle_keeps_its_context(project, model, afar):
    afar("ask", "b", "remember the number 41", "--once")
    assert follow(project, afar("resume", "b", "go on").stderr)
    assert afar("wait", "b").returncode == 0
    assert (len(model.requests), "number 41" in model.requests[-1].history) == (2, True)
