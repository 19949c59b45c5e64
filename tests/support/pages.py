"""Reads the docs and the help texts: their code blocks, their tables and the commands they show."""

import re
import shlex

import click

from bridge.cli.command_group import cli
from tests.support.workspace import ROOT

DOCS = ROOT / "docs"
README, TUTORIAL = ROOT / "README.md", DOCS / "tutorial.md"
PAGES = [*sorted(ROOT.glob("*.md")), *sorted(DOCS.glob("*.md"))]
SKILL, BATCH_SKILL = ROOT / "bridge/prompts/skill.md", ROOT / "bridge/prompts/skill-batch.md"


def blocks(page, language):
    return re.findall(rf"(?ms)^```{language}\n(.*?)^```$", page.read_text())


def command_lines(text):
    """The lines of a shell script, each joined with its continuations."""
    return re.sub(r"\\\n *", "", text).splitlines()


def session(page):
    """Each command of a page's `console` blocks, with the output that the page shows for it."""
    text = re.sub(r"\\\n *", "", "".join(blocks(page, "console")))
    return re.findall(r"(?m)^\$ (.*)\n((?:(?!\$ ).*\n)*)", text)


def table(page, heading):
    """The cells of each row of the first table under a heading."""
    section = re.split(rf"(?m)^#+ {heading}\n", (DOCS / page).read_text())[1]
    rows = re.search(r"(?m)^\|---.*\n((?:\|.*\n)+)", section)[1]
    return [[cell.strip() for cell in row[1:-1].split(" | ")] for row in rows.splitlines()]


def commands(group=cli, path=()):
    """Each command of the program, after the words that name it."""
    for name in group.list_commands(click.Context(group)):
        command = group.get_command(click.Context(group), name)
        yield (*path, name), command
        if isinstance(command, click.Group):
            yield from commands(command, (*path, name))


def parse(line):
    """The path of the command on that line. Raises if the program would not take its arguments."""
    words = shlex.split(re.split(r" && | \| | #| <<| >", line)[0])[1:]
    path, command = max((p, c) for p, c in commands() if list(p) == words[: len(p)])
    command.make_context(path[-1], words[len(path) :])
    return path
