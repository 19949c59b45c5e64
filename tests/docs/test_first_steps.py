"""A newcomer can type the commands of the README, the tutorial and `--help` as they stand."""

import os
import re
import subprocess
import sys
from pathlib import Path

import click
import pytest

from bridge.cli.command_group import cli
from tests.support.pages import PAGES, README, SKILL, TUTORIAL, blocks, command_lines, session
from tests.support.workspace import PATIENCE_S, ROOT

PRACTICE = "scripts/practice.py"
IN_THE_CLONE = [
    "pip install .",  # tests/test_install.py runs this and the demo
    "python3 scripts/demo.py",
    "python3 scripts/check.py",  # runs these tests
]
VARYING = r"\d\d:\d\d:\d\d|\b(\d+m)?[\d.]+s\b|\b[0-9a-f]{7}\b|\$[\d.]+"
"""A time, a duration, a commit's short id or a cost."""


def in_practice_shell(lines):
    """Type the lines into one practice shell. Each must exit 0. Returns what each printed."""
    typed = "".join(f'{{ {line}\n}} </dev/null 2>&1; echo "exit status $?"\n' for line in lines)
    greeting, printed = subprocess.check_output(
        [sys.executable, ROOT / PRACTICE],
        input=typed,
        env={"PATH": os.environ["PATH"]},
        text=True,
        timeout=4 * PATIENCE_S,
    ).split("\n", 1)
    assert not Path(re.search(r"/[^,]+", greeting)[0]).exists()
    outputs = re.findall(r"(?ms)(.*?)^exit status (\d+)\n", printed)
    assert [code for _, code in outputs] == ["0"] * len(lines), printed
    assert "I am a script" not in printed
    return [output for output, _ in outputs]


def without_comments(block):
    return [line.partition(" #")[0].strip() for line in command_lines(block)]


@pytest.mark.usefixtures("claude")
def test_the_tutorial_prints_what_its_page_shows():
    outside = without_comments("".join(blocks(TUTORIAL, "sh")))
    assert outside == [f"python3 {PRACTICE}", IN_THE_CLONE[0]]
    lines, shown = zip(*session(TUTORIAL), strict=True)
    for line, expected, printed in zip(lines, shown, in_practice_shell(lines), strict=True):
        assert re.sub(VARYING, "N", printed) == re.sub(VARYING, "N", expected), line


def test_the_tutorial_runs_every_job_of_the_readme_in_its_order():
    install, *jobs = map(without_comments, blocks(README, "sh"))
    assert install == IN_THE_CLONE
    lines, tutorial = [line for job in jobs for line in job], dict(session(TUTORIAL))
    assert [line for line in tutorial if line in lines] == lines
    assert blocks(README, "toml") == [tutorial["cat tasks.toml"]]


@pytest.mark.parametrize("page", [SKILL, *PAGES], ids=lambda page: page.name)
def test_a_reviewer_that_may_not_edit_may_not_write_either(page):
    for line in command_lines("".join(blocks(page, "sh") + blocks(page, "console"))):
        assert ("--disallow Edit" in line) == ("--disallow Write" in line), line


@pytest.mark.usefixtures("claude")
def test_the_examples_at_the_top_of_the_help_work_in_their_order():
    lines = [line.strip() for line in command_lines(cli.get_help(click.Context(cli)))]
    examples = [line[2:] for line in lines if line.startswith("$ ")]
    printed = "".join(in_practice_shell(examples))
    assert "merged 1 file of builder" in printed
    assert "2 of 2 tasks landed" in printed
