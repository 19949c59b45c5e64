"""The docs, the skill and the help texts say what the program does."""

import re
import shlex
import subprocess
import sys

import click
import pytest

from bridge.cli.program import cli
from bridge.rules.endings import Code
from bridge.rules.hints import PROGRAM
from bridge.rules.recycling import RetireReason
from bridge.rules.settings import Settings
from bridge.rules.states import MOVES, Activity
from tests.support.workspace import PATIENCE_S, ROOT

DOCS = ROOT / "docs"
PAGES = [ROOT / "README.md", *sorted(DOCS.glob("*.md"))]
SKILL = ROOT / "bridge/prompts/skill.md"
AFTER_AN_ANSWER = r"(?m)^(?:\S+#\d+ done in |.*; digest from the agent)"
FIGURES = r"(?<=done in )\w[\w.]*|\w+(?=/400k)|\$[\d.]+"


def blocks(page, language):
    return re.findall(rf"(?ms)^```{language}\n(.*?)^```$", page.read_text())


def pages_with(language):
    pages = [page for page in PAGES if blocks(page, language)]
    return pytest.mark.parametrize("page", pages, ids=lambda page: page.name)


def commands(group=cli, path=()):
    for name in group.list_commands(click.Context(group)):
        command = group.get_command(click.Context(group), name)
        yield (*path, name), command
        if isinstance(command, click.Group):
            yield from commands(command, (*path, name))


def parse(line):
    """The path of the command on that line. Raises if the program would not take its arguments."""
    words = shlex.split(line.partition(" && ")[0], comments=True)[1:]
    path, command = max((p, c) for p, c in commands() if list(p) == words[: len(p)])
    command.make_context(path[-1], words[len(path) :])
    return path


@pages_with("console")
def test_a_session_prints_what_the_page_shows(bridge, api, page):
    """`cat` makes its file, the model gives the answers shown, and only the figures may differ."""
    session = re.findall(r"(?m)^\$ (.*)\n((?:(?!\$ ).*\n)*)", "".join(blocks(page, "console")))
    for _, shown in session:
        answer, *rest = re.split(AFTER_AN_ANSWER, shown)
        api.queue(*[answer] if rest else [])
    for line, shown in session:
        program, *args = shlex.split(line)
        if program == "cat":
            bridge.write(args[0], shown)
            continue
        assert program == PROGRAM
        with bridge.start(*args, stderr=subprocess.STDOUT) as process:
            printed = process.communicate(timeout=PATIENCE_S)[0].replace(
                str(bridge.root), "/project"
            )
        assert re.sub(FIGURES, "N", printed) == re.sub(FIGURES, "N", shown), line


@pages_with("python")
def test_the_python_examples_run(bridge, api, page):
    for example in blocks(page, "python"):
        before = len(api.requests)
        bridge.program = [sys.executable, "-c", example]
        assert bridge.run().stderr == ""
        assert len(api.requests) > before or "api.requests" in example


@pytest.mark.parametrize("page", [SKILL, *PAGES], ids=lambda page: page.name)
def test_commands_and_links_exist(page):
    text = page.read_text()
    for line in re.findall(rf"(?m)^{PROGRAM} .*", "".join(blocks(page, "sh"))):
        assert parse(line)
    for target, anchor in re.findall(r"\]\(([\w/.-]*)(?:#([\w-]+))?\)", text):
        linked = page.parent / target if target else page
        headings = re.findall(r"(?m)^#+ (.*)", linked.read_text())
        assert not anchor or anchor in [title.lower().replace(" ", "-") for title in headings]


def test_the_skill_is_short_and_teaches_the_whole_flow():
    taught = {parse(line) for line in "".join(blocks(SKILL, "sh")).splitlines()}
    assert taught >= {("ask",), ("wait",), ("why",), ("batch", "open"), ("batch", "close")}
    assert len(SKILL.read_text().split()) < 800


def test_every_command_has_an_example_and_is_in_the_docs():
    manual = "".join(page.read_text() for page in PAGES)
    for path, command in commands():
        example = re.search(rf"Example:\s+({PROGRAM} .*)", command.help)[1]
        assert parse(example)[: len(path)] == path
        assert f"`{' '.join(path)}" in manual


@pytest.mark.parametrize(
    ("page", "names"),
    [
        ("commands.md", Settings._fields),
        ("recycling.md", RetireReason),
        ("reliability.md", Code),
        ("troubleshooting.md", Activity),
    ],
    ids=["settings", "reasons", "codes", "activities"],
)
def test_a_reference_leaves_nothing_out(page, names):
    assert [name for name in names if f"`{name}`" not in (DOCS / page).read_text()] == []


def test_the_state_diagram_is_the_table_of_moves():
    drawn = set(re.findall(r"(\w+) --> (\w+)", (DOCS / "architecture.md").read_text()))
    assert drawn == {(before, after) for before in MOVES for after in MOVES[before]}
