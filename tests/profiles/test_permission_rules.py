"""A permission rule has one stored form, and holds however it was given."""

import json
import sqlite3

import pytest
from hypothesis import given
from hypothesis import strategies as st

from bridge.callers.caller import locate
from bridge.claude.launch.command import replayed_flags
from bridge.claude.launch.worktree_rules import copied_rules
from bridge.model.options import SetOptions
from bridge.model.profile import Profile
from bridge.profiles import compare
from bridge.profiles.parse import parse_options
from bridge.profiles.permissions import gather_rules
from bridge.profiles.set import with_options
from bridge.store.migrations.format_3 import permission_rules
from bridge.testing import Reply
from tests.support.batches import Orchestrator, step

EMPTY = Profile("claude", "/", None, "medium", 1, 1, [], {})
DENY = {
    "option": lambda rule: ["--disallow", rule],
    "flag": lambda rule: ["--", "--disallowedTools", rule],
    "other spelling": lambda rule: ["--", f"--disallowed-tools={rule}"],
    "settings": lambda rule: ["--", *settings(deny=[rule])],
}
each_way = pytest.mark.parametrize("deny", DENY.values(), ids=list(DENY))


def settings(**permissions):
    return ["--settings", json.dumps({"permissions": permissions})]


def after(profile=EMPTY, drop=(), **given):
    return with_options(profile, parse_options(locate("/", "/", {}), given, SetOptions), drop)


def denied_by(request):
    """The handle's rules that reach claude both in its settings and on its command line."""
    own = request.argv[request.argv.index("--settings") :]
    return [rule for rule in request.settings["permissions"]["deny"] if rule in own]


@pytest.mark.parametrize(
    "given",
    [
        {"allow": ["Bash(git log)"], "disallow": ["Edit", "Bash(a, b)"]},
        {"flags": ["--allowedTools", "Bash(git log)", "--disallowedTools", "Edit", "Bash(a, b)"]},
        {"flags": ["--allowed-tools=Bash(git log)", "--disallowed-tools", "Edit,Bash(a, b) Edit"]},
        {"flags": settings(allow=["Bash(git log)"], deny=["Edit", "Bash(a, b)"])},
        {"disallow": "Edit", "flags": settings(allow=["Bash(git log)"], deny=["Bash(a, b)"])},
    ],
)
def test_every_way_of_giving_rules_is_stored_alike(given):
    assert after(**given) == EMPTY._replace(
        allow=("Bash(git log)",), disallow=("Edit", "Bash(a, b)")
    )


def test_a_rule_of_a_settings_file_stays_relative_to_that_file(tmp_path):
    (tmp_path / "s.json").write_text(settings(deny=["Edit(/src)"], ask=["Read(/a)"])[1])
    profile = after(flags=["--settings", str(tmp_path / "s.json")])
    assert profile.disallow == (f"Edit(/{tmp_path}/src)",)
    assert profile.claude_settings == {"permissions": {"ask": [f"Read(/{tmp_path}/a)"]}}


def test_a_malformed_rule_does_not_allow_its_whole_tool():
    assert after(flags=["--allowedTools", "Bash(git log"]).allow == ("Bash(git log",)


def test_a_rule_that_claude_would_split_stays_off_its_command_line():
    profile = after(allow=["Bash(echo $(date) Write now)"], disallow=["Edit"])
    assert replayed_flags(profile) == ["--disallowedTools", "Edit"]


@pytest.mark.parametrize(
    ("given", "lifted"),
    [
        ({"allow": ["Edit"]}, ["no longer disallows Edit"]),
        ({"allow": ["Edit(src/**)"]}, []),
        ({"allow": ["Edit"], "disallow": ["Edit"]}, []),
        ({"flags": ["--allowedTools", "Edit"]}, []),
        ({"flags": settings(allow=["Edit"])}, []),
        ({"flags": ["--disallowedTools", "Bash"]}, []),
        ({"drop": ["--settings"]}, []),
    ],
)
def test_only_allow_with_the_very_same_rule_lifts_a_deny_rule(given, lifted):
    old = after(flags=settings(deny=["Edit", "Write"]))
    assert list(compare.lifted_restrictions(old, after(old, **given))) == lifted


def test_allowed_tools_after_the_dashes_replace_the_allowed_rules():
    old = after(flags=["--allowedTools", "Bash"])
    assert after(old, flags=["--allowedTools", "Read"]).allow == ("Read",)
    assert after(old, allow=["Read"]).allow == ("Bash", "Read")


@pytest.mark.parametrize("stored", ["--allowedTools", "--allowed-tools"])
@pytest.mark.parametrize("dropped", ["allowedTools", "allowed-tools"])
def test_a_list_of_rules_is_dropped_under_either_spelling(project, stored, dropped):
    project.ask("a", "go", "--", stored, "Bash")
    assert project.json("set", "a", "--drop", dropped)["changes"] == ["no longer allows Bash"]


@pytest.mark.parametrize(
    ("given", "loses"),
    [
        ({"disallow": ["Edit"]}, True),
        ({"allow": ["Grep"]}, True),
        ({"disallow": ["Edit(a)"]}, False),
        ({"allow": ["Edit"]}, False),
    ],
)
def test_a_rule_loses_the_cache_if_it_changes_the_tools(given, loses):
    assert compare.loses_cache(EMPTY, after(**given)) == loses


@each_way
def test_a_respawned_scout_must_be_given_its_deny_rule_again(project, model, deny):
    Orchestrator(project.root).open(step("a"))
    scout = ["s", "look", "--role", "scout"]
    project.ask(*scout, *deny("Edit"))
    for other in ([], ["--model", "haiku"], deny("Write")):
        assert "--disallow Edit" in project.refusal("ask", *scout, *other)["message"]
    project.ask(*scout, "--disallow", "Edit")
    assert [denied_by(request) for request in model.requests] == [["Edit"]] * 2
    project.run("spawn", *scout)


@each_way
@pytest.mark.parametrize("when", ["spawn", "set", "fork"])
@pytest.mark.long
def test_an_absolute_deny_rule_is_repeated_for_a_worktree(project, model, deny, when):
    project.repository()
    project.env["PHANES_BRIDGE_TRACK_CHANGES"] = "false"
    rule = f"Edit(/{project.root}/secret)"
    project.ask("a", "one", "--worktree", *(deny(rule) if when == "spawn" else []))
    if when == "set":
        project.run("set", "a", *deny(rule))
    name, more = ("b", ["--from", "a", *deny(rule)]) if when == "fork" else ("a", [])
    project.ask(name, "two", *more)
    copy = f"Edit(/{project.status(name)['cwd']}/secret)"
    assert denied_by(model.requests[-1]) == [rule, copy]

    project.run("set", name, "--allow", rule)
    project.ask(name, "three")
    assert copy not in model.requests[-1].settings["permissions"]["deny"]


def test_a_fork_keeps_the_rules_for_its_sources_worktree_and_the_projects_ask_rules(project, model):
    project.repository()
    project.ask("a", "one", "--worktree", "--", *settings(ask=[f"Read(/{project.root}/x)"]))
    project.run("set", "a", "--disallow", f"Edit(/{project.status('a')['cwd']}/secret)")
    project.ask("b", "two", "--from", "a")
    folder = project.status("b")["cwd"]
    assert f"Edit(/{folder}/secret)" in denied_by(model.requests[-1])
    assert f"Read(/{folder}/x)" in model.requests[-1].settings["permissions"]["ask"]


@pytest.mark.parametrize(
    ("rule", "copies"),
    [
        ("Edit(//home/me/app/src/**)", ["Edit(//w/src/**)"]),
        ("Edit(//home/me/app)", ["Edit(//w)"]),
        ("Read(~/app/.env)", ["Read(//w/.env)"]),
        ("Read(//home/*/app/.env)", ["Read(//w/.env)"]),
        ("Read(//**/app/.env)", ["Read(//w/.env)"]),
        ("Read(//home/**/.env)", ["Read(//w/**/.env)"]),
        ("Bash(rm /home/me/app/x)", ["Bash(rm /w/x)"]),
        ("Read(//**/.env)", []),
        ("Read(//home/me/apple/.env)", []),
        ("Read(~/.ssh/**)", []),
        ("Edit(src/**)", []),
        ("Edit", []),
    ],
)
def test_a_rule_is_copied_if_it_names_a_path_of_the_checkout(rule, copies):
    assert copied_rules([rule], "/home/me/app", "/w", "/home/me") == copies


def test_a_rule_is_copied_through_a_link_and_for_a_folder_with_brackets(tmp_path):
    (tmp_path / "link").symlink_to(tmp_path / "app [2]")
    rules = [f"Edit(/{tmp_path}/link/x)", rf"Edit(/{tmp_path}/app \[2\]/y)"]
    copies = copied_rules(rules, str(tmp_path / "app [2]"), "/w [2]", "/")
    assert copies == [r"Edit(//w \[2\]/x)", r"Edit(//w \[2\]/y)"]


@pytest.mark.commands_in_process
@pytest.mark.contract
def test_a_worker_in_a_worktree_cannot_edit_its_copy_of_a_denied_file(bridge, api):
    names = ["option", "flag", "settings", "set", "project", "glob"]
    rule = {name: f"Edit(/{bridge.root}/{name})" for name in names} | {
        "glob": "Edit(//**/project/glob)"
    }
    bridge.write(".claude/settings.json", {"permissions": {"deny": [rule["project"]]}})
    bridge.repository()
    flags = ["--disallowedTools", rule["flag"], *settings(deny=[rule["settings"], rule["glob"]])]
    options = ["--worktree", "--permission-mode", "acceptEdits", "--disallow", rule["option"]]
    bridge.ask("a", "one", *options, "--", *flags)
    bridge.run("set", "a", "--disallow", rule["set"])
    folder = bridge.status("a")["cwd"]
    for name in [*names, "free"]:
        api.queue(Reply(tool="Write", tool_input={"file_path": f"{folder}/{name}", "content": "x"}))
    assert [one["path"] for one in bridge.ask("a", "two")["changes"]] == ["free"]


class Counted(str):
    """A rule that counts how often it is compared or looked up."""

    uses = 0

    def __eq__(self, other):
        Counted.uses += 1
        return str.__eq__(self, other)

    def __hash__(self):
        Counted.uses += 1
        return str.__hash__(self)


def test_the_work_of_set_is_linear_in_the_number_of_rules():
    def uses(count):
        rules = {kind: tuple(Counted(f"{kind}({n})") for n in range(count)) for kind in "ABCD"}
        old, Counted.uses = EMPTY._replace(allow=rules["A"], disallow=rules["B"]), 0
        options = gather_rules({"max_cost": 5.0, "allow": rules["C"], "disallow": rules["D"]})
        new = with_options(old, options)
        assert len(list(compare.describe_differences(old, new))) == 2 * count + 1
        assert not compare.loses_cache(old, new)
        assert compare.differing_options(options, new) == []
        return Counted.uses

    assert 0 < uses(400) <= 4 * uses(100)


rule_lists = st.lists(st.sampled_from(["Edit", "Bash(a, b)", "Bash(x", "Read,Write", "bash", ""]))
rule_flags = st.tuples(
    st.sampled_from(["--allowedTools", "--allowed-tools", "--disallowedTools", "--add-dir"]),
    rule_lists,
).map(lambda pair: [pair[0], *pair[1]])


@given(
    groups=st.lists(rule_flags | st.sampled_from([["--bare"], ["--disallowed-tools=Grep Glob"]])),
    permissions=st.dictionaries(st.sampled_from(["allow", "ask", "deny"]), rule_lists),
    own=st.sampled_from([{}, {"allow": ["Read"], "disallow": ["Edit"]}]),
)
def test_the_migration_stores_a_released_profiles_rules_as_a_spawn_does(groups, permissions, own):
    flags = [word for group in groups for word in group]
    old = own | {"flags": flags, "claude_settings": {"permissions": permissions, "model": "m"}}
    connection = sqlite3.connect(":memory:")
    connection.execute("CREATE TABLE handles (id INTEGER PRIMARY KEY, profile)")
    connection.execute("INSERT INTO handles VALUES (1, ?)", [json.dumps(old)])
    permission_rules.apply(connection)
    migrated = json.loads(connection.execute("SELECT profile FROM handles").fetchone()[0])
    connection.close()
    spawned = {"allow": [], "disallow": []} | json.loads(json.dumps(gather_rules(old)))
    assert migrated == {name: spawned[name] for name in migrated}


def test_dropping_a_flag_never_lifts_a_deny_rule_that_was_given_another_way(project, model):
    project.ask("a", "one", "--disallow", "Edit", "--", "--disallowedTools", "Bash")
    refused = project.refusal("set", "a", "--drop", "disallowedTools", code=2)
    assert "--drop Bash" in refused["hint"]
    assert project.json("set", "a", "--drop", "Bash")["changes"] == ["no longer disallows Bash"]
    project.ask("a", "two")
    assert denied_by(model.requests[-1]) == ["Edit"]
    assert "Bash" not in model.requests[-1].argv
    lifted = project.json("set", "a", "--drop", "disallowedTools")["changes"]
    assert lifted == ["no longer disallows Edit"]


def test_dropping_the_settings_never_keeps_their_grants_unasked(project):
    given = json.dumps({"env": {"A": "b"}, "permissions": {"allow": ["Bash"]}})
    project.ask("a", "one", "--allow", "Read", "--", "--settings", given)
    drop = ["set", "a", "--drop", "settings", "--allow", "Read"]
    assert "--drop Bash" in project.refusal(*drop, code=2)["hint"]
    assert "no longer allows Bash" in project.json(*drop, "--drop", "Bash")["changes"]
