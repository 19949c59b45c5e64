"""Two Claude Code sessions and a person's shell in one project."""

import subprocess

import pytest

from bridge import Bridge
from bridge.testing import Reply
from tests.support.scripted_model import HANG


@pytest.fixture
def sessions():
    """Two living processes that stand for two sessions' `claude`."""
    processes = [subprocess.Popen(["sleep", "600"]) for _ in "ab"]
    yield processes
    for process in processes:
        process.kill()
        process.wait()


@pytest.fixture
def a(sessions):
    return {"CLAUDECODE": "1", "CLAUDE_PID": str(sessions[0].pid)}


@pytest.fixture
def b(sessions):
    return {"CLAUDECODE": "1", "CLAUDE_PID": str(sessions[1].pid)}


def refs(turns):
    return [f"{turn['handle']}#{turn['turn']}" for turn in turns]


@pytest.mark.parametrize("verb", ["ask", "spawn"])
@pytest.mark.parametrize("options", [(), ("--once",)])
def test_a_session_cannot_take_the_name_of_anothers_worker(project, model, a, b, verb, options):
    project.run("spawn", "critic", "review", *options, env=a)
    error = project.refusal(verb, "critic", "review", env=b)
    assert (error["code"], len(model.requests)) == ("name_in_use", 1)
    assert "another Claude Code session" in error["message"]
    assert refs(project.wait(env=a)) == ["critic#1"]


def test_a_bare_wait_and_all_pass_over_another_sessions_workers(project, model, a, b):
    model.queue("done", Reply(status=401), HANG)
    for name in ("done", "failed", "busy"):
        project.run("spawn", name, "work", env=a)
    project.run("spawn", "mine", "work", env=b)

    assert refs(project.wait(env=b)) == ["mine#1"]
    assert project.json("retry", "--all", env=b)["turns"] == []
    assert project.json("stop", "--all", env=b)["turns"] == []
    assert project.json("close", "--all", env=b)["closed"] == ["mine"]
    assert refs(project.json("stop", "--all", env=a)["turns"]) == ["busy#1"]
    assert refs(project.wait(env=a, code=1)) == ["done#1", "failed#1"]


def test_a_named_handle_and_a_persons_shell_reach_any_worker(project, a, b):
    project.run("spawn", "critic", "one", env=a)
    project.run("resume", "critic", "two", env=b)
    assert refs(project.wait(env=b)) == ["critic#2"]
    assert refs(project.wait()) == ["critic#1"]
    assert project.ask("critic", "three")["turn"] == 3
    project.refusal("ask", "critic", "four", env=b)
    assert project.json("close", "critic", env=b)["closed"] == ["critic"]


def test_the_next_session_takes_over_from_one_that_has_ended(project, sessions, a, b):
    project.run("spawn", "critic", "one", env=a)
    sessions[0].kill()
    sessions[0].wait()
    assert refs(project.wait(env=b)) == ["critic#1"]
    assert project.ask("critic", "two", env=b)["turn"] == 2


def test_a_session_is_told_that_someone_else_stopped_its_turn_and_why(project, model, a):
    model.queue(HANG)
    project.run("spawn", "builder", "deploy", env=a)
    project.run("resume", "builder", "announce", env=a)
    project.run("spawn", "critic", "check", "--with", "builder#1", env=a)
    stop = project.run("stop", "builder", "--reason", "wrong branch")
    assert "retry builder#1" in stop.stderr

    turns = project.wait(env=a, code=1)
    assert refs(turns) == ["builder#1", "builder#2", "critic#1"]
    assert "someone else stopped it" in turns[0]["error"]["message"]
    assert "wrong branch" in turns[0]["error"]["message"]
    assert not any("retry" in turn["error"]["hint"] for turn in turns)
    assert project.wait(env=a) == []


def test_a_forced_close_by_someone_else_does_not_suggest_a_new_spawn(project, model, a):
    model.queue(HANG)
    project.run("spawn", "builder", "deploy", env=a)
    project.run("close", "builder", "--force")
    (turn,) = project.wait(env=a, code=1)
    assert "someone else stopped it" in turn["error"]["message"]
    assert "spawn" not in turn["error"]["hint"]


def test_a_sessions_own_stop_still_offers_a_retry(project, model, a):
    model.queue(HANG, HANG)
    project.run("spawn", "builder", "deploy", env=a)
    (turn,) = Bridge(project.root, env=project.env).stop("builder", reason="not now")
    assert "not now" in turn.error.message
    project.run("retry", "builder")
    (turn,) = project.json("stop", "builder", env=a)["turns"]
    assert "retry" in turn["error"]["hint"]
    assert not any(words in turn["error"]["message"] for words in ("someone else", "not now"))
