"""Every `next:` command runs as printed, from anywhere, and is the thing that helps."""

import re
import shlex

import pytest

from bridge.model.codes import ErrorCode

ERROR = "result({text!r}, is_error=True, api_error_status={status})"
AN_HOUR_PASSES = (
    "import sqlite3; ledger = home + '/../project/my app/.phanes/bridge/ledger.db'; "
    "sqlite3.connect(ledger, 60, isolation_level=None)"
    ".execute('UPDATE invocations SET clock_at = clock_at - 3600')"
)
# What the first invocation does, and the options that it needs for that. Later ones answer.
FAULTS = {
    ErrorCode.AGENT_MISSING: ["sys.exit(\"--agent 'x' not found\")"],
    ErrorCode.API_ERROR: [ERROR.format(text="API Error: 404", status=404)],
    ErrorCode.AUTH: [ERROR.format(text="no", status=401)],
    ErrorCode.BLOCKED: ["result(num_turns=0)"],
    ErrorCode.BUDGET: ["result(subtype='error_max_budget_usd')", "--max-cost", "0.01"],
    ErrorCode.CLAUDE_ERROR: ["result(subtype='novel')"],
    ErrorCode.HALTED: ["result(terminal_reason='hook_stopped')"],
    ErrorCode.INTERRUPTED: ["result(terminal_reason='aborted_tools')"],
    ErrorCode.LAUNCH_FAILED: ["sys.exit(\"error: unknown option '--typo'\")", "--", "--typo", "x"],
    ErrorCode.LOOP: ["repeat(9); hang()"],
    ErrorCode.MAX_TURNS: ["result(subtype='error_max_turns')"],
    ErrorCode.NO_RESULT: ["sys.exit()"],
    ErrorCode.NO_STRUCTURED_OUTPUT: ["result()", "--", "--json-schema", "{}"],
    ErrorCode.OUTPUT_LIMIT: ["result(stop_reason='max_tokens')"],
    ErrorCode.REFUSED: ["result(stop_reason='refusal')"],
    ErrorCode.STOPPED: [
        "os.system('env -u PHANES_BRIDGE_INVOCATION phanes-bridge stop b'); hang()"
    ],
    ErrorCode.TIMEOUT: [f"{AN_HOUR_PASSES}; hang()", "--timeout", "10m"],
    ErrorCode.USAGE_LIMIT: [ERROR.format(text="You've hit your limit", status=429)],
}


@pytest.fixture
def afar(bridge):
    """A caller in another folder, whose project has a space in its name."""
    project = bridge.root / "my app"
    project.mkdir()

    def run(*args, **options):
        return bridge.run("--project", project, *args, cwd=bridge.home, code=None, **options)

    return run


def follow(bridge, printed):
    """Run the hint's commands in order, up to an alternative. Returns their number."""
    (hint,) = re.findall(r"(?m)^next: (.*)", printed)
    commands = re.findall(r"`phanes-bridge (.*?)`", re.split(r"[,;] or |; for a mistyped", hint)[0])
    for command in commands:
        assert command.startswith("--project ")
        done = bridge.run(*shlex.split(command), cwd=bridge.home, code=None)
        assert done.returncode == 0 or "doctor" in command, (command, done.stderr)
    return len(commands)


@pytest.mark.parametrize("code", ErrorCode)
def test_the_hint_of_each_ending_gets_the_work_done(bridge, afar, code):
    fault, *options = FAULTS[code]
    bridge.env["PHANES_BRIDGE_MAX_REPEATS"] = "5"
    first = "if not os.path.exists(home + '/tried'): open(home + '/tried', 'w')"
    bridge.fake(f"{first}; {fault}\nelse: result(structured_output={{}})")
    failed = afar("ask", "b", "go", *options)
    assert f"({code})" in failed.stderr or f"b#1 {code}" in failed.stderr
    assert follow(bridge, failed.stderr)
    if code is ErrorCode.REFUSED:
        afar("resume", "b", "in other words")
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
def test_the_hint_of_each_error_runs(bridge, afar, command):
    bridge.fake("sys.exit() if prompt == 'fail' else result()")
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
    assert follow(bridge, afar(*command.split()).stderr)
