"""Recognising processes, ending their trees, locking, and starting our own interpreters."""

import json
import os
import signal
import subprocess
import sys
import time

import psutil
import pytest

from bridge.model.processes import ProcessId
from bridge.system import identity, locks, namespaces, tree
from bridge.system.python_command import python_command
from tests.support.workspace import until

MINE = os.urandom(8).hex()  # or a test that runs beside this one would end its child


@pytest.fixture
def child():
    with subprocess.Popen(["sleep", "600"], env={"MARK": MINE, "PATH": os.defpath}) as process:
        yield process
        process.kill()


def test_a_process_is_known_by_its_start_time_too(child):
    process = identity.identify(child.pid)
    namesake = process._replace(started=process.started - 1)
    tree.Tree(namesake, "MARK", "another").end()

    assert identity.wait_for_exit(namesake, 60)
    assert not identity.wait_for_exit(process, 0.05)
    child.send_signal(signal.SIGSTOP)
    until(lambda: identity.is_suspended(process))


def test_a_process_is_still_known_after_the_clock_is_set(child, monkeypatch):
    process, wall_time = identity.identify(child.pid), psutil.Process(child.pid).create_time()
    booted = psutil.boot_time()
    monkeypatch.setattr(psutil._psplatform, "boot_time", lambda: booted + 3600)
    assert psutil.Process(child.pid).create_time() != wall_time
    assert identity.is_alive(process)


READ_CLOCKS = """\
import json, sys
from bridge.model.processes import ProcessId
from bridge.system import identity, namespaces
process = ProcessId(*json.loads(sys.argv[1]))
seen = identity.identify(process.pid)
print(json.dumps([identity.is_alive(process), seen, namespaces.steady_clock()]))
"""


@pytest.mark.parametrize("shift", ["a day ahead", "booted after it started"])
def test_a_process_and_its_age_are_the_same_in_another_time_namespace(child, shift):
    if sys.platform != "linux" or subprocess.run(["unshare", "--time", "true"]).returncode:
        pytest.skip("it needs time namespaces")
    process, before = identity.identify(child.pid), namespaces.steady_clock()
    if shift == "a day ahead":
        shifts = ["--boottime=86400", "--monotonic=86400"]
    else:
        process = identity.identify(os.getppid())
        now = time.clock_gettime(time.CLOCK_BOOTTIME) - namespaces.clock_offset("boottime")
        shifts = [f"--boottime=-{int(now)}", f"--monotonic=-{int(before)}"]
    command = ["unshare", "--time", "--fork", *shifts, *python_command(READ_CLOCKS, isolated=True)]
    printed = subprocess.check_output([*command, json.dumps(process)])
    known_there, seen_there, clock_there = json.loads(printed)
    assert known_there
    assert identity.is_alive(ProcessId(*seen_there))
    assert before <= clock_there <= namespaces.steady_clock()


def test_a_tree_is_ended_by_its_marker_and_a_zombie_is_dead(child):
    root = identity.identify(child.pid)._replace(pid=0)
    tree.Tree(root, "MARK", "another").end()
    assert identity.identify(child.pid)
    until(lambda: tree.Tree(root, "MARK", MINE).members())
    tree.Tree(root, "MARK", MINE).end()
    assert identity.identify(child.pid) is None
    assert child.wait() == -signal.SIGTERM


def test_ending_a_tree_spares_what_its_adopter_has_started_since():
    script = "sleep 600 & echo $!; read line; kill $!; wait"
    pipes = {"stdin": subprocess.PIPE, "stdout": subprocess.PIPE}
    with subprocess.Popen(["sh", "-c", script], **pipes) as runner:
        successor = identity.identify(int(runner.stdout.readline()))
        adopter = identity.identify(runner.pid)
        tree.Tree(adopter._replace(pid=0), "MARK", "another", adopter).end()
        assert identity.is_alive(successor)


# Its main thread ends and another stays, as for a moment in the exit of any threaded program.
DYING = """
import ctypes, subprocess, sys, threading

def stay():
    with subprocess.Popen(["sleep", "600"]) as orphan:
        print(orphan.pid, flush=True)
        sys.stdin.read()
        orphan.kill()
    ctypes.CDLL(None).exit(0)

sys.stdin.readline()
threading.Thread(target=stay).start()
ctypes.CDLL(None).pthread_exit(None)
"""


@pytest.mark.skipif(sys.platform != "linux", reason="only Linux shows that moment")
def test_a_dying_process_is_gone_and_the_children_that_it_still_has_are_found():
    pipes = {"stdin": subprocess.PIPE, "stdout": subprocess.PIPE, "bufsize": 0}
    with subprocess.Popen([sys.executable, "-c", DYING], **pipes) as dying:
        root, adopter = identity.identify(dying.pid), identity.identify(os.getpid())
        dying.stdin.write(b"\n")
        orphan = identity.identify(int(dying.stdout.readline()))
        assert identity.wait_for_exit(root, 60)
        assert dying.poll() is None
        assert orphan in tree.Tree(root, "MARK", "another", adopter).members()


def test_a_lock_has_one_holder_at_a_time(tmp_path):
    path = tmp_path / "lock"
    with locks.acquire(path):
        assert locks.is_held(path)
        assert locks.acquire(path, wait=0.01) is None
    assert not locks.is_held(path)
