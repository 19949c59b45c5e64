"""A hook that can block a call runs, or the turn fails."""

import pytest

from bridge.claude.config.guard_scripts import guards_of, has_relative_path, unusable_files
from bridge.claude.outcome.guard_failures import guard_failure
from bridge.testing import Reply
from tests.support.hints import follow
from tests.support.workspace import hook

pytestmark = pytest.mark.commands_in_process

SETTINGS = ".claude/settings.json"


@pytest.mark.parametrize(
    ("command", "problem"),
    [
        ('"$CLAUDE_PROJECT_DIR"/gone.sh --strict', "gone.sh is missing"),
        ("${CLAUDE_PROJECT_DIR}/ok.sh", "my is missing"),
        ('cd "$CLAUDE_PROJECT_DIR" && ./gone.sh', "gone.sh is missing"),
        ("sh -u ~/gone.sh", "gone.sh is missing"),
        ('sh "${CLAUDE_PROJECT_DIR:-.}/gone.sh" 2>&1', "gone.sh is missing"),
        ('sh "$PWD/gone.sh"', "gone.sh is missing"),
        ('"${PWD}"/ok.sh', None),
        ("./plain.sh", "plain.sh is not executable"),
        ("no-such-guard check | tee log", "no-such-guard is not on PATH"),
        ({"command": "sh", "args": ["${CLAUDE_PROJECT_DIR}/gone.sh"]}, "gone.sh is missing"),
        ({"command": "${CLAUDE_PROJECT_DIR}/ok.sh", "args": []}, None),
        ({"command": "./gone.sh", "async": True}, None),
        ({"type": "prompt", "prompt": "Is it safe?"}, None),
        *[
            (command, None)
            for command in (
                *('"$CLAUDE_PROJECT_DIR/ok.sh" gone.py', "sh plain.sh", "~/ok.sh", "exit 2"),
                *("./gone.sh || true", "[ -x gone.sh ] && ./gone.sh", "./gone.sh; exit 0"),
                *("sh -c 'echo a.sh'", "grep -q gone.sh", "$UNSET/gone.sh", "A=1 ./ok.sh"),
                *('"$(git rev-parse --show-toplevel)/ok.sh"', "$(pwd)/ok.sh", "./o*.sh", '""', "'"),
            )
        ],
    ],
)
def test_only_a_guard_that_surely_cannot_start_is_named(tmp_path, command, problem):
    project = tmp_path / "my app's"
    project.mkdir()
    (project / "ok.sh").touch(0o755)
    (project / "plain.sh").touch(0o644)
    given = command if isinstance(command, dict) else {"command": command}
    guards = guards_of([{"hooks": {"PreToolUse": [{"hooks": [given]}]}}], None)
    found = unusable_files(guards, str(project), {"HOME": str(project), "PWD": "/"})
    assert [" ".join(one).rpartition("/")[2] for one in found] == ([problem] if problem else [])


def test_a_cd_would_hide_a_script_whose_path_starts_with_pwd():
    assert has_relative_path(guards_of([hook("PreToolUse", 'sh "$PWD"/guard.sh')], None))


def test_a_script_that_a_worktree_lacks_fails_the_turn_before_its_launch(project, model):
    project.write(SETTINGS, hook("PreToolUse", 'sh "$CLAUDE_PROJECT_DIR"/guard.sh'))
    project.repository(**{".gitignore": "guard.sh"})
    project.write("guard.sh", "exit 2")
    error = project.ask("a", "go", "--worktree", code=1)["error"]
    assert (error["code"], model.requests) == ("restriction_lost", [])
    (worktree,) = (project.root / ".phanes/worktrees").glob("a*")
    assert f"{worktree}/guard.sh is missing" in error["message"]
    (worktree / "guard.sh").touch()
    follow(project, error)
    assert project.wait()[0]["state"] == "done"

    project.write(".worktreeinclude", "guard.sh")
    assert project.ask("b", "go", "--worktree")["state"] == "done"


def test_a_script_that_goes_between_turns_is_missed_unless_hooks_are_off(project):
    script = project.write("guard.sh", "")
    project.write(SETTINGS, hook("UserPromptSubmit", "sh guard.sh"))
    project.ask("a", "one")
    script.unlink()
    assert project.ask("a", "two", code=1)["error"]["code"] == "restriction_lost"
    assert project.ask("b", "go", "--", "--bare")["state"] == "done"


def test_an_agents_guard_needs_its_script_and_another_hook_does_not(project):
    project.write(
        "../h/.claude.json", {"projects": {str(project.root): {"hasTrustDialogAccepted": True}}}
    )
    lines = ["hooks:"]
    for event, script in (("PreToolUse", "guard.sh"), ("Stop", "notice.sh")):
        lines += [f"  {event}:", "    - hooks:", "        - type: command"]
        lines += [f'          command: "sh \\"$CLAUDE_PROJECT_DIR/{script}\\""']
    project.agent("reviewer", *lines)
    error = project.ask("a", "go", "--agent", "reviewer", code=1)["error"]
    assert "guard.sh is missing" in error["message"]
    project.write("guard.sh", "")
    follow(project, error)
    assert project.wait()[0]["state"] == "done"


@pytest.mark.contract
def test_a_guard_holds_after_a_cd_and_fails_the_turn_if_it_breaks(bridge, api):
    bridge.write("guard.sh", "#!/bin/sh\ngrep -q touch && exit 2; exit 1").chmod(0o755)
    bridge.write("src/a", "")
    bridge.write(SETTINGS, hook("PreToolUse", "./guard.sh"))
    api.queue(Reply.bash("cd src"), Reply.bash("touch made"), "ok")
    turn = bridge.ask("a", "one", "--allow", "Bash")
    assert [call["input"] for call in turn["denied"]] == [{"command": "touch made"}]

    api.queue(Reply.bash("rm guard.sh"), Reply.bash("ls"))
    error = bridge.ask("a", "two", code=1)["error"]
    assert error["code"] == "restriction_lost"
    assert "the PreToolUse hook `./guard.sh` failed" in error["message"]
    asked = len(api.requests)
    assert "guard.sh is missing" in bridge.ask("a", "three", code=1)["error"]["message"]
    assert len(api.requests) == asked
    assert "guard.sh is missing" in bridge.run("doctor", code=None).stdout


@pytest.mark.parametrize(
    ("keys", "is_broken"),
    [
        ({"exitCode": 1, "stderr": "Traceback (most recent call last):\nKeyError: 'a'"}, True),
        ({"exitCode": 1, "stderr": "Error occurred while executing hook command: ENOENT"}, True),
        ({"type": "hook_cancelled", "timedOut": True}, True),
        ({"type": "hook_cancelled"}, False),
        ({"exitCode": 1, "stderr": "prefer rg to grep"}, False),
        ({"exitCode": 127, "hookEvent": "PostToolUse"}, False),
        ({"exitCode": 127, "type": "async_hook_response"}, False),
    ],
)
def test_a_crash_or_a_timeout_counts_as_broken_and_a_notice_does_not(keys, is_broken):
    attachment = {"type": "hook_non_blocking_error", "hookEvent": "PreToolUse", **keys}
    assert bool(guard_failure(attachment)) == is_broken


def test_a_guard_given_to_this_worker_fails_the_turn_while_hooks_are_off(project, model):
    project.write(SETTINGS, {"disableAllHooks": True})
    given = project.write("given.json", hook("PreToolUse", "exit 2"))
    error = project.ask("a", "go", "--", "--settings", given, code=1)["error"]
    assert (error["code"], model.requests) == ("restriction_lost", [])
    assert "disableAllHooks" in error["message"]
