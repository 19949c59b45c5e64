"""The docs, the skill and the help texts say what the program does."""

import json
import os
import re
import shlex
import shutil
import subprocess
import sys
import tomllib

import click
import pytest

from bridge.cli.command_group import cli
from bridge.model.codes import ErrorCode, WarningCode
from bridge.model.hints import PROGRAM
from bridge.model.settings import PARSERS
from bridge.model.states import MOVES, Activity, RetireReason
from bridge.testing import Reply
from tests.support.real_orchestrator import commands_in
from tests.support.workspace import PATIENCE_S, ROOT

DOCS = ROOT / "docs"
PAGES = [ROOT / "README.md", *sorted(DOCS.glob("*.md"))]
SKILL, BATCH_SKILL = ROOT / "bridge/prompts/skill.md", ROOT / "bridge/prompts/skill-batch.md"
PIPELINE = "bridge.map("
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
    words = shlex.split(re.split(r" && | \| | #| <<", line)[0])[1:]
    path, command = max((p, c) for p, c in commands() if list(p) == words[: len(p)])
    command.make_context(path[-1], words[len(path) :])
    return path


@pages_with("console")
def test_a_session_prints_what_the_page_shows(bridge, api, page):
    """`cat` makes its file, the model gives the answers shown, and only the figures may differ."""
    session = re.findall(r"(?m)^\$ (.*)\n((?:(?!\$ ).*\n)*)", "".join(blocks(page, "console")))
    for _, shown in session:
        api.queue(*map(Reply.bash, re.findall(r"asks to run Bash `(.*)`", shown)))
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
        if PIPELINE in example:
            continue
        before = len(api.requests)
        bridge.program = [sys.executable, "-c", example]
        assert bridge.run().stderr == ""
        assert len(api.requests) > before or "api.requests" in example


def test_the_pipeline_reviews_twenty_files_and_starts_afresh_when_run_again(bridge, api):
    (pipeline,) = [one for one in blocks(DOCS / "python.md", "python") if PIPELINE in one]
    assert len(pipeline.splitlines()) < 30
    api.script = lambda request: Reply(
        tool="StructuredOutput", tool_input={"findings": re.findall(r"src/\w+", request.prompt)}
    )
    python = bridge.at(bridge.root)
    python.program = [sys.executable, "-c", pipeline]
    for names in ([f"src/f{n:02}" for n in range(20)], ["src/f00"]):
        shutil.rmtree(bridge.root / "src", ignore_errors=True)
        for name in names:
            bridge.write(f"{name}.py", "pass")
        assert python.run().stdout.splitlines() == [f"{name}.py ['{name}']" for name in names]
    assert len({request.session_id for request in api.requests}) == 21
    assert bridge.json("status")["handles"] == []


def test_the_notify_recipes_hand_on_an_events_text_as_data(tmp_path):
    for program in ("notify-send", "curl"):
        (tmp_path / program).write_text('#!/bin/sh\nprintf "%s\\n" "$@"; cat')
        (tmp_path / program).chmod(0o755)
    text = "-x $(touch ran) `touch ran`"
    env = {"PATH": f"{tmp_path}:{os.path.dirname(sys.executable)}:{os.defpath}"}
    for recipe in blocks(DOCS / "watching.md", "toml"):
        command, event = tomllib.loads(recipe)["notify"], json.dumps({"text": text}).encode()
        assert text.encode() in subprocess.check_output(
            command, shell=True, input=event, env=env, cwd=tmp_path
        )
    assert not (tmp_path / "ran").exists()


@pytest.mark.parametrize("page", [SKILL, BATCH_SKILL, *PAGES], ids=lambda page: page.name)
def test_commands_and_links_exist(page):
    text = page.read_text()
    for line in re.findall(rf"(?m)^{PROGRAM} .*", "".join(blocks(page, "sh"))):
        assert parse(line)
    for target, anchor in re.findall(r"\]\(([\w/.-]*)(?:#([\w-]+))?\)", text):
        linked = page.parent / target if target else page
        headings = re.findall(r"(?m)^#+ (.*)", linked.read_text())
        assert not anchor or anchor in [title.lower().replace(" ", "-") for title in headings]


def test_the_skill_is_short_and_teaches_the_whole_flow():
    def taught(page):
        return {parse(command)[-1] for command in commands_in(page.read_text())}

    assert taught(SKILL) >= {"ask", "wait", "why", "approve", "tell", "set", "merge"}
    assert taught(BATCH_SKILL) >= {"open", "record", "close"}
    assert len(SKILL.read_bytes()) < 6000


def test_every_command_has_an_example_and_is_in_the_docs():
    manual = "".join(page.read_text() for page in PAGES)
    for path, command in commands():
        example = re.search(rf"Example:\s+({PROGRAM} .*)", command.help)[1]
        assert parse(example)[: len(path)] == path
        assert f"`{' '.join(path)}" in manual


@pytest.mark.parametrize(
    ("page", "names"),
    [
        ("settings.md", PARSERS),
        ("recycling.md", RetireReason),
        ("troubleshooting.md", Activity),
    ],
    ids=["settings", "reasons", "activities"],
)
def test_a_reference_leaves_nothing_out(page, names):
    assert [name for name in names if f"`{name}`" not in (DOCS / page).read_text()] == []


@pytest.mark.parametrize(("heading", "codes"), [("Errors", ErrorCode), ("Warnings", WarningCode)])
def test_the_tables_of_codes_are_the_enums(heading, codes):
    section = (DOCS / "codes.md").read_text().split(f"## {heading}")[1].split("## ")[0]
    rows = re.findall(r"(?m)^\| `(\w+)` \| (.*) \|$", section)
    assert rows == [(code, code.meaning) for code in sorted(codes)]


def test_the_state_diagram_is_the_table_of_moves():
    drawn = set(re.findall(r"(\w+) --> (\w+)", (DOCS / "architecture.md").read_text()))
    assert drawn == {(before, after) for before in MOVES for after in MOVES[before]}
