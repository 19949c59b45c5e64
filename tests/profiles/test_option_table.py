"""Every option in the table has every behaviour that its entry declares.

A new option is covered as soon as it is declared, if one of `CANDIDATES` is a value for it.
"""

from contextlib import nullcontext

import pytest

from bridge import Bridge, InvalidInput, Refused
from bridge.model.options import (
    OPTIONS,
    STORED,
    Combine,
    Respawn,
    SetOptions,
    TurnOptions,
    flag_of,
    options_of,
)
from bridge.model.profile import Profile
from bridge.runner.open_ledger import open_ledger
from bridge.store.project import Project
from tests.support.batches import Orchestrator, step
from tests.support.scripted_model import Printed
from tests.support.workspace import codes

CANDIDATES = [("70001", "70002"), (True, False), ("plan", "default"), ("Edit", "Write")]
OWN_VALUES = {
    "baseline": ("xhigh", "high"),
    "check": ("true", "exit 0"),
    "cwd": ("one", "two"),
    "effort": ("medium", "max"),
    "flags": (["--max-turns", "3"], ["--max-turns", "4"]),
    "from_": ("source", "other"),
    "schema": ("one/schema.json", "two/schema.json"),
    "with_": ("source", "other"),
}
NOT_OPTIONS = {"claude", "config_dir", "agent_file", "agent_checksum", "checked"}
NOT_OPTIONS |= {"agent_limits", "account", "session_prompt", "baselines"}
KEPT = [name for name in OPTIONS if name in STORED]
FIXED = [name for name in KEPT if name not in options_of(TurnOptions)]


def values_for(name):
    """Two different values that the option accepts."""
    if name in OWN_VALUES:
        return OWN_VALUES[name]
    for pair in CANDIDATES:
        try:
            if OPTIONS[name].parse(pair[0]) != OPTIONS[name].parse(pair[1]):
                return pair
        except ValueError:
            continue
    pytest.fail(f"add two values for {name} to OWN_VALUES")


def as_flags(name, value):
    if name == "flags":
        return ["--", *value]
    return [flag_of(name)] if value is True else [flag_of(name), value]


def stored(project, handle, name):
    with open_ledger(Project(str(project.root))) as ledger:
        return getattr(ledger.named_handle(handle).profile, name)


@pytest.fixture
def client(project, name):
    """A Python caller, in a project that has what the values of this option refer to."""
    for folder in ("one", "two"):
        project.write(f"{folder}/schema.json", {"title": folder})
    if name == "preset":
        project.write(".phanes/bridge.toml", "[presets.70001]\n[presets.70002]")
    if name in ("worktree", "protect"):
        project.repository()
    client = Bridge(project.root, env=project.env)
    if name in ("from_", "with_"):
        client.ask("source", "go")
        client.ask("other", "go")
    return client


@pytest.fixture(autouse=True)
def answers_with_data(model):
    model.script = lambda request: Printed(structured_output={})


def test_the_profile_has_a_field_for_each_stored_option_and_for_no_other():
    assert set(Profile._fields) - NOT_OPTIONS == set(STORED)
    assert set(OPTIONS) - set(options_of(TurnOptions)) <= {*STORED, "preset"}


@pytest.mark.parametrize("name", KEPT)
def test_an_option_is_stored_alike_from_python_and_the_command_line(project, client, name):
    value = values_for(name)[0]
    project.ask("shell", "go", *as_flags(name, value))
    client.spawn("plain", "go")
    client.spawn("python", "go", **{name: value})
    assert stored(project, "python", name) == stored(project, "shell", name)
    assert stored(project, "python", name) != stored(project, "plain", name)


@pytest.mark.parametrize("name", [name for name in KEPT if STORED[name].claude_flag])
def test_an_option_is_passed_to_claude_on_every_turn(project, model, client, name):
    client.ask("a", "one", **{name: values_for(name)[0]})
    client.ask("a", "two")
    value, flag = stored(project, "a", name), STORED[name].claude_flag
    words = [] if value is True else list(value) if isinstance(value, tuple) else [str(value)]
    assert [one.argv[-1 - len(words) :] for one in model.requests] == [[flag, *words]] * 2


@pytest.mark.parametrize("name", [name for name in KEPT if STORED[name].claude_flag])
def test_a_flag_after_the_dashes_never_overrides_an_option_in_silence(project, client, name):
    value, entry = values_for(name)[0], STORED[name]
    both = {name: value, "flags": [entry.claude_flag, "Other"]}
    if entry.also_after_dashes and entry.combine is Combine.ADD:
        client.ask("a", "go", **both)
        assert stored(project, "a", name) == (value, "Other")
        return
    client.ask("a", "go", **{name: value})
    with pytest.raises(InvalidInput, match=entry.claude_flag):
        client.spawn("b", "go", **both)
    with pytest.raises(InvalidInput, match=entry.claude_flag):
        client.set("a", flags=both["flags"])
    with pytest.raises(InvalidInput, match=entry.claude_flag):
        client.spawn("fork", "go", from_="a", flags=both["flags"])


@pytest.mark.parametrize("name", KEPT)
def test_a_fork_inherits_an_option_or_takes_its_own(project, client, name):
    first, second = values_for(name)
    client.ask("a", "go", **{name: first})
    client.spawn("fork", "go", from_="a")
    assert (stored(project, "fork", name) == stored(project, "a", name)) == STORED[name].inherited
    client.spawn("own", "go", **{"from_": "a"} | {name: second})
    assert (stored(project, "own", name) == stored(project, "a", name)) == (name == "worktree")


@pytest.mark.parametrize("name", [name for name in options_of(SetOptions) if name in STORED])
def test_set_changes_an_option_and_says_so(project, client, name):
    first, second = values_for(name)
    client.ask("a", "go", **{name: first})
    before = stored(project, "a", name)
    assert client.set("a", **{name: first}).changes == []
    done = client.set("a", **{name: second})
    assert done.changes
    assert done.loses_cache or not STORED[name].loses_cache
    assert stored(project, "a", name) != before
    client.ask("a", "again", wait_for=0, **{name: second})


@pytest.mark.parametrize("name", FIXED)
def test_ask_accepts_the_same_value_and_refuses_another(client, name):
    first, second = values_for(name)
    client.ask("a", "one", **{name: first})
    client.ask("a", "two", wait_for=0, **{name: first})
    with pytest.raises(Refused, match=flag_of(name)):
        client.ask("a", "three", **{name: second})


@pytest.mark.parametrize("name", [name for name in OPTIONS if name not in ("key", "role", "steps")])
def test_a_repeated_key_is_refused_for_another_value(client, name):
    first, second = values_for(name)
    if first is True:
        first, second = second, first
    call = {"handle": "a", "prompt": "go", "key": "k"}
    quiet = client.ask(**call, **{name: first}).warnings
    assert client.spawn(**call, **{name: first}).warnings == quiet
    with pytest.raises(Refused, match=flag_of(name)) if OPTIONS[name].compared else nullcontext():
        client.spawn(**call, **{name: second})


def test_a_repeated_key_is_refused_for_another_role_or_other_steps(project):
    Orchestrator(project.root).open(step("a"))
    call = ["p", "go", "--key", "k"]
    first = project.ask(*call, "--role", "producer", "--steps", "a")
    assert codes(project.ask(*call, "--role", "Producer", "--steps", "a")) == codes(first)
    other = project.refusal("ask", *call, "--role", "critic", "--steps", "a,b")
    assert other["message"].endswith("differs in --role, --steps")


@pytest.mark.parametrize("name", KEPT)
def test_a_respawn_by_ask_must_repeat_an_option_as_its_entry_says(project, client, name):
    Orchestrator(project.root).open(step("a"))
    own, unrelated = {name: values_for(name)[0]}, {"flags": ["--debug"]}
    scout, outcomes = {"role": "scout", "effort": "medium"}, []
    for again in ({}, unrelated, own):
        if outcomes[-1:] != ["handle_closed"]:  # A refusal has left the last scout as it was.
            handle = client.ask(f"s{len(outcomes)}", "look", **scout, **own).handle
        try:
            outcomes.append(client.ask(handle, "again", **scout, **again).state)
        except Refused as refusal:
            outcomes.append(refusal.code)
    # The sample flag, --max-turns, is a restriction.
    respawn = Respawn.REQUIRED if name == "flags" else STORED[name].respawn
    refused = {Respawn.OPTIONAL: 0, Respawn.EXPECTED: 1, Respawn.REQUIRED: 2}[respawn]
    assert outcomes == ["handle_closed"] * refused + ["done"] * (3 - refused)


@pytest.mark.parametrize("name", ["config_dir", "claude_settings", "effort", *KEPT])
def test_the_hint_for_an_option_given_as_a_variable_names_something_that_exists(project, name):
    env = {f"PHANES_BRIDGE_{name.rstrip('_').upper()}": "?"}
    error = project.refusal("spawn", "a", "go", code=2, env=env)
    real = {flag_of(one) for one in OPTIONS} | {"--settings"}
    assert {word for word in error["hint"].split() if word.startswith("--")} <= real
    assert ("set CLAUDE_CONFIG_DIR" in error["hint"]) == (name == "config_dir")
