"""All that a call prints reaches an orchestrator, however long the answers are."""

import json
import os
import re
from pathlib import Path

import pytest

from bridge.testing import Reply
from tests.support.batches import Orchestrator, step
from tests.support.real_orchestrator import orchestrate

LONG = "Eine Zeile über Größe.\n" * 1400


@pytest.fixture
def in_the_shell_tool(project, monkeypatch):
    """Runs a command as if both of its streams went to one file, and returns what it prints."""
    monkeypatch.setattr(os.path, "sameopenfile", lambda *files: True)

    def run(*args, code=0, **env):
        done = project.run(*args, code=code, env=env | {"CLAUDECODE": "1"})
        return done.stdout + done.stderr

    return run


@pytest.mark.commands_in_process
def test_the_real_shell_tool_shows_the_status_line_and_what_is_due(bridge, api):
    Orchestrator(bridge.root).open(step("a"))

    def conduct():
        seen = yield "phanes-bridge ask producer 'Write it' --role producer"
        assert seen.text.startswith(LONG[:20_000])
        assert "producer#1 done in" in seen.text
        assert seen.text.endswith("due: critic --steps a")
        assert Path(re.search(r"the whole is in (.*)", seen.text)[1]).read_text() == LONG
        piped = yield "phanes-bridge result producer | wc -c"
        assert str(len(LONG.encode())) in piped.text.split()

    orchestrate(bridge, api, conduct(), lambda request: LONG)


def test_answers_share_the_room_and_those_left_out_stay_uncollected(
    project, model, in_the_shell_tool
):
    model.script = lambda request: LONG
    names = [f"w{number}" for number in range(8)]
    for name in names:
        project.run("spawn", name, "Write it")

    printed = in_the_shell_tool("wait", BASH_MAX_OUTPUT_LENGTH="4500")
    assert len(printed.encode()) <= 4500
    assert re.findall(r"(\w+)#1 done in", printed) == names[:4]
    assert "4 more" in printed

    printed = in_the_shell_tool("wait", "--json")
    assert 25_000 < len(printed.encode()) <= 30_000
    assert [turn["handle"] for turn in json.loads(printed)["turns"]] == names[4:]


def test_less_fits_when_the_call_fails(project, model, in_the_shell_tool):
    model.queue(LONG, Reply(status=401))
    for name in ("long", "failing"):
        project.run("spawn", name, "Write it")
    printed = in_the_shell_tool("wait", code=1)
    assert 9000 < len(printed.encode()) <= 10_000
    assert "failing#1 failed (auth)" in printed


def test_a_script_that_claude_code_runs_still_gets_the_whole_answer(project, model):
    model.queue(LONG)
    assert project.run("ask", "w", "Write it", env={"CLAUDECODE": "1"}).stdout == LONG
