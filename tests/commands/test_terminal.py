"""What a person sees, and what a worker's text can't do to their screen."""

import re

import pytest
from rich.cells import cell_len

from bridge.cli.render.history_table import print_history
from bridge.cli.render.history_text import Row
from bridge.testing import Reply
from tests.support.workspace import BASH, until

HOSTILE = "\x1b]0;owned\x07\x9b2J[bold red]x[/nothing]"
COLOUR = r"\x1b\[(?:\d+;)*(?:3\d|9\d)(?:;\d+)*m"


@pytest.fixture
def hostile(bridge, api, gate):
    """A worker whose prompt, answer and running tool call all hold escape codes and markup."""
    api.queue(
        HOSTILE,
        Reply(
            tool="Agent",
            tool_input={"description": HOSTILE, "prompt": HOSTILE, "run_in_background": False},
        ),
        Reply(hold=gate),
    )
    bridge.ask("critic", HOSTILE, *BASH)
    bridge.run("resume", "critic", HOSTILE + "2")
    until(lambda: "in subagent" in bridge.status("critic")["verdict"])
    return bridge


def test_escape_codes_and_markup_are_shown_and_never_obeyed(hostile):
    commands = [["status"], ["why"], ["logs", "critic"], ["result", "critic#1"]]
    screens = [hostile.on_terminal(*command, env={"COLUMNS": "200"}) for command in commands]
    screens.append(hostile.on_terminal("top", env={"COLUMNS": "200"}, until_seen="[bold red]"))
    screens.append(hostile.on_terminal("wait", "critic", until_seen="[bold red]"))
    screens += [hostile.on_terminal("result", "critic#1", "--json")]
    for screen in screens:
        assert "[bold red]" in screen
        assert not re.search("\x1b]|\x07|\x9b", screen)
    for command in [*commands[:3], ["top"]]:
        assert not re.search(
            "[\x1b\x07\x9b]", hostile.run(*command, env={"FORCE_COLOR": "1"}).stdout
        )
    assert hostile.run("result", "critic#1").stdout == HOSTILE + "\n"


@pytest.mark.commands_in_process
def test_status_is_a_table_with_gauges_that_fits_and_honours_no_color(bridge, api):
    api.queue(Reply(input_tokens=200_000))
    bridge.ask("critic", "review")
    bridge.ask("a-handle-with-a-very-long-name-that-goes-on-and-on", "review")
    assert re.search(COLOUR, bridge.on_terminal("status"))

    screen = bridge.on_terminal("status", env={"NO_COLOR": "1", "COLUMNS": "80"})
    assert not re.search(COLOUR, screen)
    lines = re.sub(r"\x1b\[[\d;]*m", "", screen).splitlines()
    assert re.match(r"critic +idle +[\d.]+s +1 +medium +██░░ 200k/400k +░░░░ 0/6 +\$0\.8", lines[2])
    assert max(map(len, lines)) <= 80


def test_a_wait_shows_a_spinner_with_the_time_gone_and_the_verdict(bridge, api, gate):
    api.queue(Reply(hold=gate))
    screen = bridge.on_terminal("ask", "critic", "review", until_seen="waiting on the model")
    plain = re.sub(r"\x1b\[[\d;?]*\w", "", screen)
    assert re.search(r"[⠀-⣿] \d+s critic#1: waiting on the model", plain)


@pytest.mark.commands_in_process
def test_history_fits_the_screen_in_wide_characters(bridge):
    bridge.fake("result()")
    bridge.ask("critic", "看一下这个文件" * 12)
    screen = bridge.on_terminal("history", env={"COLUMNS": "80"})
    line = re.sub(r"\x1b\[[\d;]*m", "", screen).splitlines()[0]
    assert (cell_len(line), line[-1]) == (80, "…")


def test_a_long_name_leaves_room_for_the_outcome_in_history(capsys, monkeypatch):
    monkeypatch.setenv("COLUMNS", "60")
    cells = ["12-29 10:55", "a" * 60 + "#1", "done", "$0.01", "review " * 20]
    print_history([Row(cells, [], "done")])
    (line,) = capsys.readouterr().out.splitlines()
    assert ("…  done  $0.01" in line, len(line)) == (True, 60)


def test_q_quits_top(bridge):
    assert "q quits" in bridge.on_terminal("top", until_seen="q quits", key=b"q")
