"""The reference pages list exactly what the code has, and every link leads somewhere."""

import re
import tomllib

import click
import pytest

from bridge import (
    Adjustment,
    Bridge,
    Diff,
    HandleStatus,
    Merging,
    PastTurn,
    RunResult,
    TaskResult,
    Undoing,
)
from bridge.cli.command_group import examples_of
from bridge.model.codes import ErrorCode, WarningCode
from bridge.model.errors import Exit
from bridge.model.hints import PROGRAM
from bridge.model.options import OPTIONS, SetOptions, TurnOptions, flag_of, options_of
from bridge.model.results import LogEntry, TurnResult
from bridge.model.settings import PARSERS, Settings
from bridge.model.states import MOVES, Activity, RetireReason
from bridge.version import __version__
from tests.support.pages import (
    BATCH_SKILL,
    DOCS,
    PAGES,
    README,
    SKILL,
    blocks,
    command_lines,
    commands,
    parse,
    table,
)
from tests.support.real_orchestrator import commands_in
from tests.support.workspace import ROOT

TURN, SETTABLE = options_of(TurnOptions).keys(), options_of(SetOptions).keys()


def listed(page, heading, pattern=r"`(\w+)`"):
    """The names in the first column of the table under a heading."""
    return [name for row in table(page, heading) for name in re.findall(pattern, row[0])]


def links(page):
    found = re.findall(r"\]\((?!https://)([^)#]*)#?([^)]*)\)", page.read_text())
    return [((page.parent / path).resolve() if path else page, anchor) for path, anchor in found]


@pytest.mark.parametrize("page", PAGES, ids=lambda page: page.name)
def test_every_link_resolves(page):
    for target, anchor in links(page):
        titles = re.findall(r"(?m)^#+ (.*)", re.sub(r"(?ms)^```.*?^```$", "", target.read_text()))
        anchors = [re.sub(r"[^\w -]", "", title.lower()).replace(" ", "-") for title in titles]
        assert anchor in ["", *anchors], f"{target.name}#{anchor}"


def test_the_readme_links_to_every_page():
    assert set(PAGES) - {target for target, _ in links(README)} == {README}


@pytest.mark.parametrize("page", [SKILL, BATCH_SKILL, *PAGES], ids=lambda page: page.name)
def test_the_program_takes_every_command_that_a_page_shows(page):
    for line in command_lines("".join(blocks(page, "sh"))):
        assert not line.startswith(PROGRAM) or parse(line)


def test_the_help_of_every_command_has_an_example_of_it():
    for path, command in commands():
        for example in command_lines(examples_of(command)):
            assert parse(example)[: len(path)] == path


def test_the_reference_has_every_command_with_its_own_options():
    shared = {*listed("commands.md", "Options of many commands", r"--[\w-]+"), "--help"}
    rows = table("commands.md", "All commands") + table("phanes-batches.md", "Phanes batches")
    for path, command in commands():
        if isinstance(command, click.Group):
            continue
        synopsis = next(row[0] for row in rows if re.match(f"`{' '.join(path)}[ `]", row[0]))
        options = [one for one in command.params if isinstance(one, click.Option)]
        from_table = {"ask": OPTIONS, "spawn": OPTIONS, "resume": TURN, "set": SETTABLE}
        own = {one.opts[0] for one in options if one.name not in from_table.get(path[0], ())}
        assert set(re.findall(r"[ \[](--?[a-z][\w-]*)", synopsis)) == own - shared, path


@pytest.mark.parametrize(
    ("heading", "names"),
    [
        ("Options of a turn", TURN),
        ("Launch options", SETTABLE - TURN - {"flags"}),
        ("Fixed for the worker's life", OPTIONS.keys() - SETTABLE - TURN),
    ],
    ids=["turn", "settable", "fixed"],
)
def test_the_tables_of_options_are_the_table_in_the_code(heading, names):
    written = [f"{flag_of(name)} {OPTIONS[name].metavar or ''}".strip() for name in names]
    assert sorted(listed("commands.md", heading, r"`(--\w.*?)`")) == sorted(written)


def test_the_table_of_settings_has_every_setting_with_its_default():
    rows = [(name.strip("`"), default) for name, default, _ in table("settings.md", "Settings")]
    shown = {name: None if text == "none" else PARSERS[name](text[1:-1]) for name, text in rows}
    assert shown == {name: getattr(Settings(), name) for name in PARSERS}


@pytest.mark.parametrize(
    ("page", "heading", "names"),
    [
        ("recycling.md", "When a worker is recycled", RetireReason),
        ("troubleshooting.md", "A worker is silent", Activity),
        ("json.md", "A turn", TurnResult._fields),
        ("json.md", "An event", LogEntry._fields),
    ],
    ids=["reasons", "activities", "turn", "event"],
)
def test_a_table_of_names_is_complete(page, heading, names):
    assert sorted(listed(page, heading)) == sorted(names)


@pytest.mark.parametrize(
    ("command", "result"),
    [
        ("status", HandleStatus),
        ("history", PastTurn),
        ("run", RunResult),
        ("run", TaskResult),
        ("set", Adjustment),
        ("diff", Diff),
        ("undo", Undoing),
        ("merge", Merging),
    ],
)
def test_the_json_page_has_every_key_of_a_result(command, result):
    keys = dict(table("json.md", "Other commands"))[f"`{command}`"]
    assert set(result._fields) <= set(re.findall(r"`(\w+)`", keys))


def test_the_table_of_exit_codes_is_the_enum():
    assert [int(code) for code in listed("commands.md", "Exit codes", r"\d+")] == list(Exit)


def test_the_python_page_has_every_method():
    methods = {name for name in vars(Bridge) if not name.startswith("_")}
    assert set(listed("python.md", "Use the Python API", r"`(\w+)[(`]")) == methods


@pytest.mark.parametrize(("heading", "codes"), [("Errors", ErrorCode), ("Warnings", WarningCode)])
def test_the_tables_of_codes_are_the_enums(heading, codes):
    assert table("codes.md", heading) == [[f"`{code}`", code.meaning] for code in sorted(codes)]


def test_the_state_diagram_is_the_table_of_moves():
    drawn = set(re.findall(r"(\w+) --> (\w+)", (DOCS / "architecture.md").read_text()))
    assert drawn == {(before, after) for before in MOVES for after in MOVES[before]}


def test_the_architecture_page_names_the_layers_and_only_files_that_exist():
    config = tomllib.loads((ROOT / "pyproject.toml").read_text())
    layers = re.findall(r"\w+", " ".join(config["tool"]["importlinter"]["contracts"][0]["layers"]))
    assert [*listed("architecture.md", "The packages", r"`(\w+)/`"), "version"] == layers
    for page in (DOCS / "architecture.md", ROOT / "CONTRIBUTING.md"):
        for path in re.findall(r"`(\w+/[\w/.]*)`", page.read_text()):
            assert any((top / path).exists() for top in (ROOT, ROOT / "bridge", ROOT / "tests"))


def test_the_changelog_has_this_version():
    assert f"\n## {__version__}\n" in (ROOT / "CHANGELOG.md").read_text()


def test_the_skill_teaches_the_whole_flow():
    def taught(page):
        return {parse(command)[-1] for command in commands_in(page.read_text())}

    assert taught(SKILL) >= {"ask", "wait", "why", "approve", "tell", "set", "merge"}
    assert taught(BATCH_SKILL) >= {"open", "record", "close"}
