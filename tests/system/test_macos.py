"""The branches that macOS takes, forced on every system."""

import errno
import fcntl
import os
import subprocess
import sys
import venv

import psutil
import pytest

from bridge.store.ledger import Ledger
from bridge.store.project import Project
from bridge.system import identity, tree
from bridge.system.python_command import python_command
from bridge.testing import Reply
from bridge.util.atomic_write import write_whole
from tests.support.workspace import BASH, alive, kill, until

# No process adopts orphans, and the system's own programs hide their environment.
AS_ON_MACOS = """
import psutil
from bridge.system import tree

tree.can_adopt_orphans = lambda: False
read = psutil.Process.environ
psutil.Process.environ = lambda self: {} if self.name() in ("sleep", "sh", "bash") else read(self)
"""


def test_an_orphan_that_shows_no_environment_is_ended_by_its_session(bridge, api):
    bridge.env["PYTHONPATH"] = str(bridge.write("site/sitecustomize.py", AS_ON_MACOS).parent)
    wait_to_be_seen = "echo $$ > shell.pid; until test -e go; do sleep 0.1; done"
    orphan = "(nohup sleep 600 >/dev/null 2>&1 & echo $! > orphan.pid); exec sleep 600"
    api.queue(Reply.bash(f"{wait_to_be_seen}; {orphan}"))
    bridge.run("spawn", "b", "go", *BASH)
    bridge.pid_in("shell.pid")
    until(lambda: list(bridge.state.rglob("descendants.json")))
    bridge.write("go", "")
    pid = bridge.pid_in("orphan.pid")
    bridge.run("stop", "b")
    survived = alive(pid)
    kill(*[pid] * survived)
    assert not survived


@pytest.mark.parametrize("leader", ["has exited", "is a stranger"])
def test_a_remembered_session_counts_unless_its_id_has_been_reused(monkeypatch, leader):
    monkeypatch.setattr(psutil.Process, "environ", lambda process: {})
    root = identity.identify(os.getpid())._replace(pid=0)
    pipes = {"stdin": subprocess.PIPE, "stdout": subprocess.PIPE}
    script = "sleep 600 >/dev/null & echo $!; read line"
    with subprocess.Popen(["sh", "-c", script], start_new_session=True, **pipes) as shell:
        orphan = int(shell.stdout.readline())
        if leader == "has exited":
            shell.communicate()
        members = tree.Tree(root, "MARK", "x", sessions=frozenset([shell.pid])).members()
        kill(orphan)
    assert [one.pid for one in members] == ([orphan] if leader == "has exited" else [])


@pytest.mark.parametrize("refused", [False, True])
def test_a_durable_write_empties_the_drives_cache(monkeypatch, tmp_path, refused):
    calls = []

    def full_sync(descriptor, command):
        calls.append(command)
        if refused:
            raise OSError(errno.ENOTSUP, "not on this file system")

    monkeypatch.setattr(fcntl, "F_FULLFSYNC", 51, raising=False)
    monkeypatch.setattr(fcntl, "fcntl", full_sync)
    monkeypatch.setattr(os, "fsync", lambda descriptor: calls.append("fsync"))
    write_whole(str(tmp_path / "answer"), b"x")
    assert calls == [51, *["fsync"] * refused]


def test_the_ledger_asks_for_a_full_sync(project):
    project.ask("b", "go")
    with Ledger(Project(str(project.root))) as ledger:
        assert ledger.query("PRAGMA fullfsync") == [(1,)]


def test_a_hook_finds_packages_that_only_the_callers_pythonpath_has(tmp_path, monkeypatch):
    venv.create(tmp_path, symlinks=True)
    monkeypatch.setattr(sys, "executable", str(tmp_path / "bin" / "python"))
    assert subprocess.run([sys.executable, "-Ic", "import psutil"], capture_output=True).returncode
    hook = python_command("import bridge.hooks.approval, psutil; print('found')", isolated=True)
    assert subprocess.check_output(hook, env={}) == b"found\n"
