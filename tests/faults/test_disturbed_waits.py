"""A wait meets a suspended runner, a replaced ledger or its caller's own exception."""

import asyncio
import os
import shutil
import signal
import sqlite3
from contextlib import closing

import psutil
import pytest

from bridge import AsyncBridge, Bridge, StorageError
from tests.support.scripted_model import HANG
from tests.support.workspace import until


@pytest.mark.commands_in_process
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
            ledger.execute("UPDATE processes SET allowed_s = 0")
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


def test_a_callers_own_timeout_error_reaches_it(project, model, monkeypatch):
    def alarm(seconds):
        raise TimeoutError("mine")

    model.queue(HANG)
    project.run("spawn", "critic", "review")
    with monkeypatch.context() as patch:
        patch.setattr("time.sleep", alarm)
        with pytest.raises(TimeoutError, match="mine"):
            Bridge(project.root, env=project.env).wait()
