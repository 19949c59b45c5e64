"""A migration ends the runners of the earlier release, and no other process."""

import json
import signal
import subprocess
import sys
from contextlib import contextmanager

import psutil
import pytest

from bridge.store import migrations
from tests.support.workspace import alive, kill, until
from tests.upgrades.samples import RELEASES, unpack

# A runner's part in an upgrade: it holds its handle's lock, and has a child.
RUNNER = """
import fcntl, subprocess, sys
lock = open(sys.argv[1], "a")
fcntl.flock(lock, fcntl.LOCK_EX)
child = subprocess.Popen(["sleep", "600"], start_new_session=True)
input(f"{child.pid}\\n")
"""


@pytest.fixture(params=RELEASES)
def old(project, request, monkeypatch):
    monkeypatch.setattr("bridge.store.end_runners._START_S", 0.1)
    unpack(request.param, project)
    return project


@contextmanager
def runner_of(project, name):
    """Yield a stand-in for the handle's runner, and the pid of its child."""
    ((handle_id,),) = project.sql(f"SELECT id FROM handles WHERE name = '{name}'")
    command = [sys.executable, "-ISuc", RUNNER, project.state / "locks" / f"{handle_id}.lock"]
    with subprocess.Popen(command, stdin=subprocess.PIPE, stdout=subprocess.PIPE) as runner:
        child = int(runner.stdout.readline())
        store_pid(project, name, runner.pid)
        try:
            yield runner, child
        finally:
            runner.kill()
            kill(child)


def store_pid(project, name, pid):
    project.sql(f"UPDATE handles SET runner_pid = {pid} WHERE name = '{name}'")


def is_migrated(project):
    return project.sql("PRAGMA user_version") == [(migrations.FORMAT,)]


def test_a_runner_is_ended_and_its_claude_goes_on(old):
    with runner_of(old, "busy") as (runner, claude):
        old.run("status")
        assert (runner.wait(), alive(claude), is_migrated(old)) == (-signal.SIGKILL, True, True)


def test_what_a_runner_runs_before_a_launch_ends_with_it(old):
    with runner_of(old, "critic") as (_, worktree_setup):
        old.run("status")
        until(lambda: not alive(worktree_setup))


def test_a_process_that_has_a_dead_runners_pid_is_left_alone(old):
    with runner_of(old, "critic") as (_, other):
        store_pid(old, "critic", other)
        assert old.refusal("status", code=1)["code"] == "upgrade_blocked"
        assert alive(other)
    with subprocess.Popen(["cat"], stdin=subprocess.PIPE) as other:
        store_pid(old, "critic", other.pid)
        old.run("status")
        assert (other.poll(), is_migrated(old)) == (None, True)


def test_nothing_is_ended_or_migrated_if_one_runner_cannot_be_signalled(old, monkeypatch):
    with runner_of(old, "critic") as (ours, _), runner_of(old, "busy") as (theirs, _):

        def send_signal(process, number):
            if process.pid == theirs.pid:
                raise psutil.AccessDenied(process.pid)

        monkeypatch.setattr(psutil.Process, "send_signal", send_signal)
        error = old.refusal("status", code=1)
        assert (error["code"], "busy" in error["message"]) == ("upgrade_blocked", True)
        assert (ours.poll(), theirs.poll(), is_migrated(old)) == (None, None, False)


def test_a_hook_of_a_worker_in_flight_migrates_and_answers(project):
    unpack(2, project)
    (path,) = project.state.glob("handles/busy-*/turn-1/try-1/settings.json")
    commands = {
        hook["command"]
        for groups in json.loads(path.read_text())["hooks"].values()
        for group in groups
        for hook in group["hooks"]
    }
    command = commands.pop().partition("exit 0; ")[2].replace("/opt/bin/python", sys.executable)
    project.sql(
        "INSERT INTO messages (handle_id, turn, text)"
        " SELECT id, 1, 'keep it short' FROM handles WHERE name = 'busy'"
    )
    with runner_of(project, "busy") as (runner, _):
        answer = subprocess.check_output(command, shell=True, input=b"{}", env=project.env)
        assert (b"keep it short" in answer, runner.wait()) == (True, -signal.SIGKILL)
