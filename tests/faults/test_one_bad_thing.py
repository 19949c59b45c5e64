"""One bad result, disk or runner costs one turn, and never the means to stop, look or clean up."""

import asyncio
import os
import resource
import shutil
import signal
import sqlite3
import subprocess
import sys
from contextlib import closing

import psutil
import pytest

from bridge import AsyncBridge, Bridge, StorageError
from bridge.system import identity, table, tree
from bridge.testing import Reply
from tests.support.disk import fill, runner_suspended, small_disk
from tests.support.scripted_model import HANG, Died
from tests.support.workspace import BASH, alive, can_unshare, codes, kill, until

SECRET = {"DB_PASSWORD": "correct horse battery"}
needs_a_disk = pytest.mark.skipif(not can_unshare(), reason="it needs to mount a small disk")


def limited(kind, size):
    return lambda: resource.setrlimit(kind, (size, size))


def test_a_result_nested_too_deep_fails_its_turn_alone(project, model):
    for depth in (300, 1000, 100_000):
        nested = "[" * depth + "]" * depth
        model.queue(Died(stdout=f'{{"is_error": false, "structured_output": {nested}}}'))
        assert project.ask(f"deep{depth}", "review", code=1)["error"]["code"] == "no_result"
    assert project.ask("other", "review")["state"] == "done"


@pytest.mark.skipif(sys.platform != "linux", reason="only Linux enforces the limit")
def test_a_result_too_large_for_memory_fails_its_turn_alone(bridge):
    bridge.fake("result('x' * 60_000_000)")
    bridge.run("spawn", "critic", "review", env=bridge.crash_at("before:invocation settled"))
    until(lambda: (bridge.home / "crashed").exists() and not bridge.processes())
    small = limited(resource.RLIMIT_AS, 120_000_000)
    assert bridge.json("status", preexec_fn=small)["handles"][0]["state"] == "idle"
    assert bridge.wait(code=1)[0]["error"]["code"] == "no_result"


@needs_a_disk
def test_on_a_full_disk_one_can_still_look_stop_close_and_clean_up(bridge):
    with small_disk(bridge) as project:
        project.fake("hang()")
        for name in ("a", "b"):
            project.run("spawn", name, "review")
        until(lambda: len(project.fake_calls()) == 2)
        a, b = project.json("status")["handles"]
        fill(project)
        assert "is full" in project.run("why", "a").stdout
        assert project.refusal("spawn", "c", "review", code=1)["code"] == "disk_full"
        fill(project)
        assert project.json("stop", "a")["turns"][0]["state"] == "stopped"
        until(lambda: not alive(a["runner_pid"]))
        fill(project)
        project.run("close", "b", "--force")
        assert not any(alive(one["claude_pid"]) for one in (a, b))
        project.rest()
        fill(project)
        assert [one["handle"] for one in project.json("gc", "--older-than", "0")["removed"]] == [
            "b"
        ]


@needs_a_disk
def test_an_answer_that_a_full_disk_kept_from_being_printed_is_recovered(bridge, api, gate):
    with small_disk(bridge) as project:
        api.queue(Reply("the answer", hold=gate))
        project.run("spawn", "critic", "review")
        until(lambda: api.requests)
        claude = project.status("critic")["claude_pid"]
        with runner_suspended(project, "critic"):
            fill(project)
            gate.set()
            until(lambda: not alive(claude))  # a command would free some of the reserve for it
        project.rest()
        (turn,) = project.wait()
        assert (turn["result"], codes(turn)) == ("the answer", ["recovered"])


def test_a_stop_that_cannot_be_written_down_still_stops(bridge):
    bridge.fake("hang()")
    bridge.run("spawn", "critic", "review")
    until(bridge.fake_calls)
    status = bridge.status("critic")
    bridge.run("stop", "critic", preexec_fn=limited(resource.RLIMIT_FSIZE, 0))
    assert not alive(status["claude_pid"])
    bridge.rest()
    assert bridge.json("result", "critic", code=1)["state"] == "stopped"
    assert bridge.json("why", "critic", preexec_fn=limited(resource.RLIMIT_FSIZE, 0))["summary"]


def test_a_suspended_runner_is_named_and_others_pass(bridge):
    bridge.fake("hang() if prompt == 'hang' else result()")
    bridge.env["PHANES_BRIDGE_MAX_IN_FLIGHT"] = "1"
    bridge.run("spawn", "holder", "hang")
    until(bridge.fake_calls)
    runners = [bridge.status("holder")["runner_pid"]]
    bridge.run("spawn", "ahead", "review")
    runners.append(until(lambda: bridge.status("ahead")["runner_pid"]))
    with closing(sqlite3.connect(bridge.state / "ledger.db", timeout=90)) as ledger, ledger:
        ledger.execute("BEGIN IMMEDIATE")  # so that neither is suspended with the lock
        for pid in runners:
            os.kill(pid, signal.SIGSTOP)
        until(lambda: {psutil.Process(pid).status() for pid in runners} == {psutil.STATUS_STOPPED})
    try:
        for name, pid in zip(("holder", "ahead"), runners, strict=True):
            assert bridge.why(name, "suspended")["next_steps"][0] == f"kill -CONT {pid}"
        with closing(sqlite3.connect(bridge.state / "ledger.db")) as ledger, ledger:
            ledger.execute("UPDATE invocations SET deadline = started_at")
        assert bridge.ask("last", "review")["state"] == "done"
        assert bridge.json("result", "holder", code=1)["error"]["code"] == "timeout"
    finally:
        for pid in runners:
            os.kill(pid, signal.SIGCONT)
    assert bridge.wait("ahead")[0]["state"] == "done"


async def test_a_wait_never_takes_another_ledgers_answer(bridge, monkeypatch):
    def replace_the_project():
        until(bridge.fake_calls)
        shutil.rmtree((bridge.root / ".phanes").rename(bridge.home / "gone"))
        bridge.ask("other", "review")

    async def pause(seconds):
        await asyncio.to_thread(replace_the_project)

    bridge.fake("hang() if prompt == 'hang' else result()")
    monkeypatch.setattr(asyncio, "sleep", pause)
    with pytest.raises(StorageError, match="deleted or moved"):
        await AsyncBridge(bridge.root, env=bridge.env).ask("critic", "hang")


@pytest.mark.skipif(not os.path.exists("/dev/full"), reason="it needs /dev/full")
def test_output_that_cannot_be_written_is_a_plain_error(bridge):
    with open("/dev/full", "w") as full:
        failed = bridge.run("status", "--json", stdout=full, code=1)
    assert failed.stderr.startswith("error: can't use <stdout>: No space left")


def test_a_callers_own_timeout_error_reaches_it(project, model, monkeypatch):
    def alarm(seconds):
        raise TimeoutError("mine")

    model.queue(HANG)
    project.run("spawn", "critic", "review")
    with monkeypatch.context() as patch:
        patch.setattr("time.sleep", alarm)
        with pytest.raises(TimeoutError, match="mine"):
            Bridge(project.root, env=project.env).wait()


def test_a_tree_is_ended_although_no_environment_can_be_read(monkeypatch):
    def broken(process):
        raise SystemError

    monkeypatch.setattr(table, "HAS_PROC", False)
    monkeypatch.setattr(psutil.Process, "environ", broken)
    command = ["sh", "-c", "sleep 600 & echo $!; wait"]
    with subprocess.Popen(command, stdout=subprocess.PIPE) as root:
        child = int(root.stdout.readline())
        tree.Tree(identity.identify(root.pid), "MARK", "value").end()
    assert not alive(child)


@pytest.mark.skipif(sys.platform != "linux", reason="elsewhere it must live until it is seen")
@pytest.mark.parametrize("ending", ["true", "sleep 600"])
def test_a_daemon_that_hides_its_marker_ends_with_its_turn(bridge, api, ending):
    daemon = "(env -i setsid sh -c 'echo $$ > daemon.pid; exec sleep 600' >/dev/null 2>&1 &)"
    api.queue(Reply.bash(f"{daemon}; until test -s daemon.pid; do :; done; {ending}"))
    bridge.run("spawn", "critic", "serve", *BASH)
    pid = bridge.pid_in("daemon.pid")
    bridge.run("wait" if ending == "true" else "stop", "critic")
    survived = alive(pid)
    kill(*[pid] * survived)
    assert not survived


def test_no_secret_reaches_the_disk_whoever_settles_the_turn(bridge):
    bridge.fake("sys.exit('refused: ' + os.environ['DB_PASSWORD'])")
    bridge.run("spawn", "critic", "p", env=SECRET | bridge.crash_at("before:invocation settled"))
    until(lambda: (bridge.home / "crashed").exists() and not bridge.processes())
    bridge.run("status")
    stored = b"".join(path.read_bytes() for path in bridge.root.rglob("*") if path.is_file())
    assert (b"refused: ***" in stored, b"horse" in stored) == (True, False)


def test_a_secret_is_masked_for_those_who_lack_it(bridge, api):
    api.queue(Reply.bash(f"login '{SECRET['DB_PASSWORD']}'; echo $$ > tool.pid; sleep 600"))
    client = Bridge(bridge.root, env=bridge.env | SECRET)
    client.spawn("critic", "review", flags=BASH[1:])
    bridge.why("critic", "running_tool")
    for shown in (
        str(client.why("critic")),
        str(client.status()),
        bridge.run("logs", "critic").stdout,
    ):
        assert ("login" in shown, "horse" in shown) == (True, False)
