"""The views keep the cause of each failure in sight, and agree with `run` about its tasks."""

import shlex

import pytest

from bridge.cli.render.history_table import print_history
from bridge.cli.render.history_text import rows
from bridge.cli.render.status_table import print_status
from bridge.diagnosis.history import PastTurn
from bridge.diagnosis.status import HandleStatus
from bridge.model.states import HandleState, TurnState
from bridge.store.layout import run_lock_path
from bridge.store.project import Project
from bridge.system import locks
from tests.support.scripted_model import HANG, Died, Printed, Shell
from tests.support.task_files import in_process_worker, make_repository, run, write_tasks

CAUSE = "FAILED test_price.py::test_rounds"


@pytest.fixture
def night(project, model):
    make_repository(project)
    model.script = in_process_worker
    return project


def follow_why(project, name):
    project.run(*shlex.split(project.json("why", name)["next_steps"][0])[1:])


def test_a_long_failure_keeps_its_end_in_status_and_history(project, model):
    check = f"seq 1000; echo {CAUSE}; exit 1"
    project.ask("checked", "go", "--check", check, "--reworks", "0", code=1)
    model.queue(Died(f"{'loading ' * 40}{CAUSE}"))
    project.ask("died", "go", code=1)
    for view in ("status", "history"):
        assert project.run(view).stdout.count(CAUSE) == 2
    last_event = project.json("why", "checked")["evidence"][-1]
    assert (last_event.endswith(CAUSE), len(last_event) <= 200) == (True, True)


def test_history_at_80_columns_cuts_the_prompt_and_no_fact(project, capsys, monkeypatch):
    project.ask("night.hopeless", "Make the build pass")
    facts = {"state": TurnState.DONE, "duration_s": 0.9, "files_changed": 1}
    turn = PastTurn(**project.json("history")["turns"][0] | facts)
    turns = [turn._replace(reworks=1), turn._replace(check_passed=True, work="unmerged")]
    monkeypatch.setenv("COLUMNS", "80")
    print_history(list(rows(turns, with_project=False)))
    first, second = capsys.readouterr().out.splitlines()
    assert "0.9s  $0.01  1 file  1 rework  Make" in first
    assert "0.9s  $0.01  1 file  checked   Make" in second


def test_status_counts_a_stopped_worker_and_sends_you_to_a_why_that_knows_it(
    project, model, capsys
):
    model.queue(Died("lost"), HANG)
    project.ask("collected", "go", code=1)
    project.run("spawn", "halted", "go")
    project.run("stop", "halted")
    found = [HandleStatus(**one) for one in project.json("status")["handles"]]
    print_status([one._replace(state=HandleState(one.state)) for one in found], False)
    shown = capsys.readouterr().out
    assert ("2 need you" in shown, shown.count("`why HANDLE`")) == (True, 2)


def test_why_says_how_to_allow_a_denied_call(project, model):
    denial = {"tool_name": "Bash", "tool_use_id": "t", "tool_input": {"command": "npm test"}}
    model.queue(Printed(permission_denials=[denial]))
    project.ask("a", "go")
    assert "set a --allow" in project.json("why", "a")["evidence"][0]


@pytest.mark.long
def test_a_task_that_asks_shows_its_question_first_and_why_leads_to_its_landing(night):
    write_tasks(night, {"asks": "$ touch half\nsay: BLOCKED: which port?"})
    run(night, "--name", "n2", code=1)
    assert "failed (worker_blocked): which port? (its work is" in night.run("status").stdout
    assert night.json("why", "n2.asks")["summary"].endswith("which port?")
    night.ask("n2.asks", "say: Done.")
    assert night.run("status").stdout.count("unmerged") == 1
    with locks.acquire(run_lock_path(Project(str(night.root)), "n2"), 0):  # a `run` is under way
        assert night.json("why", "n2.asks")["next_steps"] == ["phanes-bridge logs n2.asks"]
    follow_why(night, "n2.asks")
    assert night.json("why", "n2.asks")["summary"].endswith("Its work has landed on bridge/n2.")


@pytest.mark.long
def test_a_task_that_changed_nothing_is_no_success_in_any_view(night, model):
    write_tasks(night, {"idle": "say: Done.", "may": {"prompt": "go", "allow_unchanged": True}})
    assert run(night, code=1)["states"] == {"idle": "unchanged", "may": "unchanged"}
    assert night.run("status").stdout.startswith("night.idle unchanged")
    assert night.run("history").stdout.count("  unchanged  ") == 2
    assert "changed nothing" in night.json("why", "night.idle")["summary"]
    assert night.json("why", "night.may")["next_steps"] == ["phanes-bridge logs night.may"]
    model.queue(Shell("touch a", then="Done."))
    follow_why(night, "night.idle")
    assert night.status("night.idle")["work"] == "landed"
