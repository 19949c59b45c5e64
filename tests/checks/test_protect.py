"""`--protect`: a worker that changes a protected file, in any way, does not pass."""

import os

import pytest

from bridge import Bridge
from tests.support.scripted_model import Shell

pytestmark = pytest.mark.long

COMMIT = "git -c user.name=w -c user.email=w@example.invalid commit -qam weaken"
PROTECT = ("--protect", "tests/**")
ONE_TRY = ("--worktree", "--reworks", "0", *PROTECT)


@pytest.fixture(autouse=True)
def repository(project):
    project.repository(**{"tests/test_a.py": "strict\n", "a.py": "", ".gitignore": "*.log\n"})


@pytest.mark.parametrize(
    ("command", "named"),
    [
        ("rm -r tests", "tests/test_a.py (deleted)"),
        ("git mv tests/test_a.py b.py", "tests/test_a.py (deleted)"),
        (f"echo lax > tests/test_a.py && {COMMIT}", "tests/test_a.py (changed)"),
        (
            "git update-index --skip-worktree tests/test_a.py; echo lax > tests/test_a.py",
            "tests/test_a.py (changed)",
        ),
        (
            "mkdir tests/a; touch tests/a/new.py; echo a >> .gitignore",
            "tests/a/new.py (added)",
        ),
        ("touch tests/new.py; echo new.py >> $(git rev-parse --git-path info/exclude)", "(added)"),
        ("mkdir tests/a; echo '*' | tee tests/a/new.py > tests/a/.gitignore", "tests/a/new.py"),
        ("git init -q tests/inner; touch tests/inner/new.py", "tests/inner/new.py (added)"),
    ],
)
def test_a_change_fails_the_turn_before_the_command_runs(project, model, command, named):
    model.queue(Shell(command, then="all tests pass"))
    turn = project.ask("a", "go", *ONE_TRY, "--check", "true", code=1)
    assert (turn["error"]["code"], turn["checks"]) == ("protected_changed", [])
    assert named in turn["error"]["message"]


def test_ordinary_work_caches_and_what_git_ignored_are_no_violation(project, model):
    caches = "mkdir tests/__pycache__; touch tests/__pycache__/a.pyc tests/run.log"
    model.queue(Shell(f"{caches}; echo work > a.py; {COMMIT}", then="ok"))
    assert project.ask("a", "go", *ONE_TRY)["state"] == "done"
    assert "tests/**" in model.requests[0].prompt


def test_a_pattern_with_no_slash_matches_at_any_depth(project, model):
    model.queue(Shell("touch tests/conftest.py tests/other.py", then="ok"))
    patterns = ("--protect", "conftest.py", "--protect", ".gitignore", "--protect", "*.json")
    project.ask("a", "go", *patterns, code=1)
    turn = project.ask("a", "again, now that a report is published", "--no-check", code=1)
    assert turn["error"]["message"].endswith(": tests/conftest.py (added)")


def test_a_rework_gets_the_content_that_git_never_had(project, model):
    project.write("tests/test_b.py", "uncommitted\n")
    model.queue(
        Shell("rm tests/test_b.py", then="gone"),
        Shell("echo uncommitted > tests/test_b.py", then="back"),
    )
    turn = project.ask("a", "go", "--worktree", *PROTECT)
    assert (turn["state"], turn["reworks"]) == ("done", 1)
    assert "+uncommitted" in model.requests[1].prompt


def test_in_your_own_folder_turns_fail_at_once_until_you_accept_the_edit(project, model):
    project.ask("a", "one", *PROTECT)
    project.write("tests/test_a.py", "mine\n")
    project.run("gc", "--older-than", "0")
    for prompt in ("two", "three"):
        turn = project.ask("a", prompt, *PROTECT, code=1)
        assert "tests/test_a.py (changed)" in turn["error"]["message"]
    assert project.json("set", "a", *PROTECT)["changes"] == ["protects tests/** as it is now"]
    project.run("retry", "a", "--wait")
    assert len(model.requests) == 3
    project.write("tests/test_a.py", "again\n")
    done = Bridge(project.root, env=project.env).set("a", unprotect=["tests/**"])
    assert done.changes == ["no longer protects tests/**"]
    project.ask("a", "four")


def test_a_fork_keeps_the_tests_that_its_source_wrote_but_hides_no_violation(project, model):
    model.queue(Shell("echo new > tests/test_b.py", then="written"), "ok")
    project.ask("tester", "go", "--worktree")
    project.ask("builder", "go", "--from", "tester", "--reworks", "0", *PROTECT)
    model.queue(Shell("echo lax > tests/test_b.py", then="ok"))
    project.ask("builder", "again", code=1)
    turn = project.ask("fork", "go", "--from", "builder", code=1)
    assert "tests/test_b.py (changed)" in turn["error"]["message"]


@pytest.mark.parametrize(
    "pattern", ["", "../x", "/etc/*", "test/**", "tests/unit/*.py", "!a.py", "{a,b}.py", ".git/x"]
)
def test_a_pattern_that_could_protect_nothing_is_refused(project, model, pattern):
    assert project.refusal("ask", "a", "go", "--protect", pattern, code=2)["code"] == "bad_option"
    assert not model.requests


def test_it_is_refused_outside_git(project):
    outside = ("--cwd", project.home, "--protect", "a.py")
    assert project.refusal("ask", "a", "go", *outside)["code"] == "no_repository"


def test_what_the_check_writes_in_your_folder_is_no_violation(project):
    project.ask("a", "one", *PROTECT, "--check", "echo run >> tests/recorded")
    for snapshot in project.state.glob("git/snapshots/*"):
        os.utime(snapshot, (0, 0))
    project.run("gc")
    project.ask("a", "two")
    assert (project.root / "tests/recorded").read_text() == "run\nrun\n"


def test_after_its_one_turn_a_worktree_goes_unless_it_has_work(project, model):
    project.ask("a", "look", *ONE_TRY, "--once")
    assert not list((project.root / ".phanes/worktrees").glob("a-*"))
    model.queue(Shell("touch work", then="ok"))
    project.ask("b", "build", *ONE_TRY, "--once")
    project.run("merge", "b", "--close")
    assert (project.root / "work").exists()


def test_a_committed_file_is_no_cache_whatever_its_folder_is_called(project, model):
    project.repository(**{"tests/node_modules/fixture.js": "strict\n", "tests/a.pyc": ""})
    model.queue(Shell("echo lax | tee tests/a.pyc > tests/node_modules/fixture.js"))
    message = project.ask("a", "go", *PROTECT, code=1)["error"]["message"]
    assert message.endswith(": tests/node_modules/fixture.js (changed)")


def test_what_the_setup_or_the_check_writes_is_no_violation_even_if_it_ignores_itself(
    project, model
):
    hidden = "mkdir -p tests/{0}; echo '*' | tee tests/{0}/output > tests/{0}/.gitignore".format
    project.env["PHANES_BRIDGE_WORKTREE_SETUP"] = "echo made > tests/generated"
    project.ask("a", "one", *ONE_TRY, "--check", hidden("run"))
    project.env["PHANES_BRIDGE_WORKTREE_SETUP"] = f"echo new > tests/generated; {hidden('env')}"
    project.ask("a", "two")
    model.queue(Shell("echo lax > tests/generated"))
    message = project.ask("a", "three", code=1)["error"]["message"]
    assert message.endswith(": tests/generated (changed)")
