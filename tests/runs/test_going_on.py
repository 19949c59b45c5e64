"""A run meets outages, edits and other people's use of its branch, and is repeated."""

import pytest

from bridge.system import locks
from bridge.testing import Reply
from tests.support.scripted_model import USAGE_LIMIT, Died, Shell
from tests.support.task_files import files_on, run, subjects, write_tasks

pytestmark = pytest.mark.long

UNCHECKED = {"check": None, "unchecked": True}
TWO = {"a": "$ touch a", "b": "$ touch b"}


def test_a_failing_base_starts_no_worker_and_leaves_nothing(night, model):
    night.write("broken", "")
    night.git("add", "broken")
    night.git("commit", "-qm", "Break it")
    write_tasks(night, {"a": "$ rm broken"})
    assert run(night, code=4)["error"]["code"] == "check_failed"
    assert (model.requests, night.git("branch", "--list", "bridge/*")) == ([], "")
    assert len(night.git("worktree", "list").splitlines()) == 1
    write_tasks(night, {"a": "$ rm broken"}, allow_failing_base=True)
    assert run(night)["states"] == {"a": "landed"}


@pytest.mark.parametrize(
    ("reply", "times", "code", "error"),
    [
        (USAGE_LIMIT, 1, 5, "usage_limit"),
        (Reply(status=401), 1, 1, "auth"),
        (Reply(status=422), 3, 1, "api_error"),
    ],
)
def test_an_outage_leaves_the_rest_pending(night, model, reply, times, code, error):
    model.queue(*[reply] * times)
    tasks = {f"t{n}": "say: ok" for n in range(times + 1)} | {"z": {"prompt": "x", "after": "t0"}}
    write_tasks(night, tasks, parallel=1, **UNCHECKED)
    result = run(night, code=code)
    assert [*result["states"].values()] == [error] * times + ["pending"] * 2
    assert result["error"]["code"] == error


def test_a_run_that_waits_for_the_usage_limit_starts_nothing_meanwhile(night, model):
    model.queue(USAGE_LIMIT)
    write_tasks(night, TWO, parallel=1, on_limit="wait", **UNCHECKED)
    assert run(night, "--wait-for", "0.2", code=3)["states"] == {"a": "running", "b": "pending"}
    write_tasks(night, TWO, parallel=2, on_limit="wait", **UNCHECKED)
    assert run(night, "--wait-for", "0", code=3)["states"] == {"a": "running", "b": "pending"}


def test_the_budget_counts_over_all_repeats(night, model):
    write_tasks(night, TWO, parallel=1, budget=0.01, **UNCHECKED)
    for _ in range(2):
        result = run(night, code=4)
        assert (result["states"], result["cost_usd"]) == ({"a": "landed", "b": "pending"}, 0.01)
    assert model.requests[0].argv[model.requests[0].argv.index("--max-budget-usd") + 1] == "0.01"
    write_tasks(night, TWO, parallel=1, budget=1, check="true", allow_failing_base=True)
    assert run(night)["cost_usd"] == 0.02
    report = (night.root / "reports/bridge/night.md").read_text()
    assert "`true`, unless a task" in report
    assert report.count("- It had no check.") == 1


def test_a_crashed_task_goes_on_with_its_worker_and_a_closed_one_needs_retry(night, model, gate):
    model.queue(Reply(hold=gate), Shell("touch half", then=Died()))
    write_tasks(night, {name: TWO[name] for name in "ba"}, **UNCHECKED)
    for name in "ba":  # A call that has no time starts one task.
        assert run(night, "--wait-for", "0", code=3)["states"][name] == "running"
    night.run("close", "night.b", "--force")
    assert run(night, code=1)["states"] == {"a": "landed", "b": "handle_closed"}
    assert run(night, "--retry")["states"] == {"a": "landed", "b": "landed"}
    assert files_on(night) == {"shared", "half", "a", "b"}


def test_an_edited_prompt_is_sent_only_by_retry_and_edited_options_apply(night, model, gate):
    model.queue(Shell("touch old", then=Reply(hold=gate)))
    write_tasks(night, {"a": "first"}, **UNCHECKED)
    run(night, "--wait-for", "0", code=3)
    gate.set()
    write_tasks(night, {"a": "$ mv old new", "b": "$ touch b"}, model="opus", **UNCHECKED)
    result = run(night, code=1)
    assert result["states"] == {"a": "prompt_edited", "b": "landed"}
    assert result["hint"] == "run `phanes-bridge run night.toml --retry`"
    run(night, "--retry")
    assert (files_on(night), model.requests[-1].model) == ({"shared", "new", "b"}, "opus")


def test_it_builds_on_your_commits_and_lands_nothing_while_you_have_the_branch(night, model):
    model.queue(Shell(f"touch a; git -C {night.root} switch -q bridge/night"))
    write_tasks(night, TWO, parallel=1, **UNCHECKED)
    result = run(night, code=4)
    assert (result["error"]["code"], subjects(night)) == ("branch_in_use", [])
    night.write("mine", "")
    night.git("add", "mine")
    night.git("commit", "-qm", "Mine")
    night.git("switch", "-q", "-")
    run(night)
    assert subjects(night) == ["Mine", "a", "b"]
    night.git("branch", "--force", "bridge/night", "bridge/night^")
    assert "night.b" in run(night, code=4)["error"]["message"]
    night.git("branch", "-D", "bridge/night")
    error = run(night, code=4)["error"]
    assert (error["code"], "--name" in error["hint"]) == ("branch_lost", True)


def test_a_branch_that_git_can_not_move_does_not_use_up_the_file(night, model):
    lock = night.root / ".git/refs/heads/bridge/night.lock"
    model.queue(Shell(f"touch a {lock}"))
    write_tasks(night, TWO, parallel=1, **UNCHECKED)
    result = run(night, code=1)
    assert (result["states"], result["error"]["code"]) == (dict.fromkeys(TWO, "pending"), "git")


def test_what_is_anothers_is_refused(night):
    write_tasks(night, {"a": {"prompt": "look", "allow_unchanged": True}}, **UNCHECKED)
    night.git("branch", "bridge/mine")
    assert run(night, "--name", "mine", code=4)["error"]["code"] == "branch_in_use"
    night.git("branch", "bridge/deep/mine")
    assert "bridge/deep/mine" in run(night, "--name", "deep", code=4)["error"]["message"]
    night.write("reports/bridge/notes.md", "mine")
    assert run(night, "--name", "notes", code=4)["error"]["code"] == "in_the_way"
    run(night)
    with locks.acquire(str(night.state / "locks/run-night.lock")):
        assert run(night, code=4)["error"]["code"] == "run_under_way"
    night.write("other/night.toml", (night.root / "night.toml").read_text())
    assert night.refusal("run", "other/night.toml")["code"] == "name_in_use"


def test_a_task_can_fork_another_or_read_its_answer_and_then_comes_after_it(night, model):
    tasks = {
        "forks": {"prompt": "$ cp a b", "from": "night.a"},
        "reads": {"prompt": "$ cp a c", "with": "A"},
        "a": "$ touch a\nsay: Port 80.",
    }
    write_tasks(night, tasks, **UNCHECKED)
    run(night)
    assert files_on(night) == {"shared", "a", "b", "c"}
    assert "--fork-session" in model.requests[1].argv
    assert "Port 80." in model.requests[2].prompt


def test_a_landings_check_that_outlasts_its_call_is_believed_by_the_next(night):
    fail = 'until test -e "$HOME/go"; do sleep 0.05; done; echo failed >> "$HOME/failures"; false'
    check = f"test -e needs.local || {{ {fail}; }}"
    tasks = {"a": "$ touch a needs.local"}
    write_tasks(night, tasks, check=check, reworks=0, allow_failing_base=True)
    run(night, "--wait-for", "0", code=3)
    night.wait("night.a")
    run(night, "--wait-for", "0", code=3)
    assert "being checked for its landing" in night.run("why", "night.a").stdout
    (night.home / "go").touch()
    assert run(night, code=1)["states"] == {"a": "check_failed"}
    assert (night.home / "failures").read_text() == "failed\n"


def test_a_task_that_is_retried_has_what_has_landed_since(night, model):
    tasks = {"early": "$ touch early", "fix": "$ touch fix"}
    write_tasks(night, tasks, check="test -e fix", reworks=0, allow_failing_base=True)
    assert run(night, code=1)["states"] == {"early": "check_failed", "fix": "landed"}
    run(night, "--retry")
    assert (files_on(night), len(model.requests)) == ({"shared", "early", "fix"}, 2)


def test_an_option_that_the_file_no_longer_has_is_taken_back(night, model):
    grants = {"permission_mode": "acceptEdits", "allow": ["WebFetch"], "flags": ["--debug"]}
    write_tasks(
        night, {"a": "$ echo a > shared"}, protect="shared", reworks=0, **grants, **UNCHECKED
    )
    assert run(night, code=1)["states"] == {"a": "protected_changed"}
    write_tasks(night, {"a": "$ echo b > shared"}, **UNCHECKED)
    run(night, "--retry")
    words = {"acceptEdits", "WebFetch", "--debug"}
    assert [{one for one in words if one in str(request.argv)} for request in model.requests] == [
        words,
        set(),
    ]
