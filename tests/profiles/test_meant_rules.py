"""A deny rule holds as it was meant, also where `claude` would load it and never apply it."""

import pytest

from bridge.testing import Reply
from tests.support.hints import follow
from tests.support.workspace import codes, hook

pytestmark = pytest.mark.commands_in_process

SETTINGS = ".claude/settings.json"


@pytest.mark.contract
def test_the_rules_hold_from_a_subfolder_for_any_file_tool_and_an_absolute_path(bridge, api):
    denied = ["Read(.env)", "Grep(./src/keys/**)", "Write(/src/theirs)"]
    bridge.write(SETTINGS, {"permissions": {"deny": denied}})
    names = (".env", "keys/a", "absolute", "upward", "public")
    files = [bridge.write(f"src/{name}", f"<{name}>") for name in names]
    written = [bridge.root / "src" / name for name in ("theirs", "ours", "free")]
    calls = [Reply(tool="Read", tool_input={"file_path": str(path)}) for path in files]
    calls += [Reply(tool="Write", tool_input={"file_path": str(p), "content": ""}) for p in written]
    api.queue(Reply(beside=calls))
    rules = ["--disallow", "Write(ours)", "--disallow", f"Read({files[2]})"]
    rules += ["--disallow", "Read(../src/upward)"]
    bridge.ask("a", "go", "--cwd", "src", "--permission-mode", "acceptEdits", *rules)
    assert [name for name in names if f"<{name}>" in api.requests[-1].history] == ["public"]
    assert [path.name for path in written if path.exists()] == ["free"]


@pytest.mark.contract
def test_a_rule_holds_with_a_stray_space_quotes_a_list_or_a_variable(bridge, api):
    denied = ["Bash(touch a: *)", "Bash( touch b)", 'Edit("c")', "Edit(d*, e)", "Edit($PWD/f)"]
    bridge.write(SETTINGS, {"permissions": {"deny": denied}})
    paths = [bridge.root / name for name in "abcdefg"]
    calls = [Reply(tool="Write", tool_input={"file_path": str(p), "content": ""}) for p in paths]
    api.queue(Reply(beside=[Reply.bash("touch a"), Reply.bash("touch b"), *calls[2:]]))
    bridge.ask("a", "go", "--permission-mode", "acceptEdits")
    assert [path.name for path in paths if path.exists()] == ["g"]


@pytest.mark.parametrize(
    ("rule", "added"),
    [
        ("Write(docs/**)", ["Edit(docs/**)"]),
        ("Glob(~/keys/**)", ["Read(~/keys/**)"]),
        ("Read(/usr/**)", ["Read(//usr/**)"]),
        ("Read(*.{env,key})", ["Read(*.env)", "Read(*.key)"]),
        ("Read( .env:* )", ["Read(.env*)"]),
        ('Edit("my docs/**")', ["Edit(my docs/**)"]),
        ("Edit(src/**, lib/**)", ["Edit(src/**)", "Edit(lib/**)"]),
        ("Read(*.{env, key})", ["Read(*.env)", "Read(*.key)"]),
        ("Read($HOME/.ssh/**)", ["Read(~/.ssh/**)"]),
        ("Edit(${CLAUDE_PROJECT_DIR}/src/**)", ["Edit(./src/**)"]),
        ("Bash(git push: *)", ["Bash(git push:*)"]),
        ("Bash( rm * )", ["Bash(rm *)"]),
        ("Bash('rm:**')", ["Bash(rm:*)"]),
        ("Bash(rm:*, git push:*)", ["Bash(rm:*)", "Bash(git push:*)"]),
        ("Edit(Smith, John/**)", []),
        ('Bash(echo "a, b")', []),
        ("Bash(npm run deploy:*)", []),
        ("Edit(/bin/**)", []),
        ("Edit(/nowhere/**)", []),
        ("Write(*)", []),
        ("Bash(/usr/bin/curl:*)", []),
    ],
)
def test_a_rule_of_the_settings_is_repeated_only_if_it_meant_more(project, model, rule, added):
    project.write("bin/run", "")
    project.write(SETTINGS, {"permissions": {"deny": [rule], "ask": [rule]}})
    project.ask("a", "go")
    rules = model.requests[0].settings["permissions"]
    assert [one for one in rules["deny"] if "(" in one and "phanes" not in one] == added
    assert rules["ask"] == added


def test_a_subfolder_with_its_own_settings_keeps_to_those(project, model):
    project.write(SETTINGS, {"permissions": {"deny": ["WebFetch"]}})
    project.write(f"own/{SETTINGS}", {})
    project.write("plain/a", "")
    for folder in ("own", "plain"):
        project.ask(folder, "go", "--cwd", folder)
    assert ["WebFetch" in request.argv for request in model.requests] == [False, True]


def test_invalid_settings_of_the_project_fail_a_turn_in_a_subfolder(project):
    project.write(SETTINGS, '{"permissions": {"deny": ["Read(.env)",]}}')
    project.write("src/a", "")
    error = project.ask("a", "go", "--cwd", "src", code=1)["error"]
    assert error["code"] == "restriction_lost"
    project.write(SETTINGS, {"permissions": {"deny": ["Read(.env)"]}})
    follow(project, error)
    assert project.wait()[0]["state"] == "done"


@pytest.mark.contract
def test_the_projects_hooks_and_variables_hold_in_a_worktrees_subfolder(bridge, api, claude):
    guard = hook("PreToolUse", 'sh "$CLAUDE_PROJECT_DIR"/guard.sh')
    bridge.write(SETTINGS, guard | {"env": {"STAGE": "<dry run>"}})
    bridge.repository(**{"guard.sh": "grep -q touch && exit 2; exit 0", "src/a": ""})
    api.queue(Reply(beside=[Reply.bash("touch made"), Reply.bash("printenv STAGE; pwd")]))
    options = ("--cwd", "src", "--worktree", "--allow", "Bash")
    turn = bridge.ask("a", "go", *options, code=None)
    if "2.1.220" in str(claude):
        assert (turn["error"]["code"], api.requests) == ("restriction_lost", [])
        follow(bridge, turn["error"])
        (turn,) = bridge.wait()
    else:
        assert "/src" in api.requests[-1].history.rpartition("<dry run>")[2]
    assert ([call["input"] for call in turn["denied"]], turn["changes"]) == (
        [{"command": "touch made"}],
        [],
    )
    assert "<dry run>" in api.requests[-1].history


@pytest.mark.parametrize("own", [".mcp.json", ".claude/skills/a/SKILL.md"])
def test_a_subfolder_keeps_its_own_tools_or_is_refused_if_that_loses_a_hook(project, model, own):
    project.write(f"app/{own}", {})
    project.write("app/src/a", "")
    project.write(SETTINGS, {"permissions": {"deny": ["WebFetch"]}})
    assert codes(project.ask("a", "one", "--cwd", "app/src")) == []
    project.write(SETTINGS, {"permissions": {"deny": ["WebFetch"]}, "env": {"STAGE": "1"}})
    assert codes(project.ask("a", "two")) == ["settings_ignored"]
    assert "WebFetch" in model.requests[-1].argv
    assert "--project-config-root" not in model.requests[-1].argv

    project.write(SETTINGS, hook("PreToolUse", "true"))
    error = project.ask("a", "three", code=1)["error"]
    assert (error["code"], len(model.requests)) == ("restriction_lost", 2)
    follow(project, error)
    assert project.wait()[0]["state"] == "done"


def test_local_settings_hold_from_a_subfolder_too(project, model):
    project.write(".claude/settings.local.json", {"permissions": {"deny": ["Edit(/src/theirs)"]}})
    project.write("src/a", "")
    project.ask("a", "go", "--cwd", "src")
    argv = model.requests[0].argv
    assert argv[argv.index("--project-config-root") + 1] == str(project.root)
    assert f"Edit(/{project.root}/src/theirs)" in argv
