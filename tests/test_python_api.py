import asyncio
import sqlite3
import subprocess
import sys
from concurrent.futures import ThreadPoolExecutor
from contextlib import closing

import pytest

from bridge import (
    Activity,
    AsyncBridge,
    Bridge,
    InvalidInput,
    Refused,
    StillRunning,
    TurnFailed,
    TurnState,
    UnknownHandle,
    UsageLimitReached,
)
from bridge.api.turns.deliver import deliver
from bridge.testing import Reply, ScriptedAPI, sandbox_env
from tests.support.workspace import PATIENCE_S, ROOT, until


@pytest.fixture
def async_client(project):
    return AsyncBridge(project.root, env=project.env)


@pytest.mark.commands_in_process
def test_every_resume_runs_at_the_spawn_effort_and_the_cli_sees_the_same(bridge, api):
    client = Bridge(bridge.root, env=bridge.env)
    first = client.ask("critic", "review", effort="high", flags=["--disallowedTools", "Write"])
    client.recycle("critic")
    assert client.digest("critic").reason == "manual"
    (second,) = client.wait(client.resume("critic", "again").ref)

    assert [(r.effort, "Write" in r.tools) for r in api.requests] == [("high", False)] * 3
    assert (first.check().result, second.state, second.generation) == ("ok", TurnState.DONE, 2)
    assert client.result("critic#1") == first
    assert client.usage().cost_usd == bridge.json("usage")["cost_usd"]
    assert bridge.wait() == []
    assert client.close("critic") == ["critic"]


def test_errors_are_typed(project, model, gate):
    client = Bridge(project.root, env=project.env)
    with pytest.raises(UnknownHandle):
        client.resume("critic", "review")
    with pytest.raises(InvalidInput, match="did you mean effort"):
        client.spawn("critic", "review", efort="high")
    for wrong in (client.stop, lambda: client.close("a", all=True), lambda: client.wait(["a"])):
        with pytest.raises(InvalidInput):
            wrong()
    model.queue(Reply(hold=gate), Reply("Credit balance is too low", status=400))
    with pytest.raises(StillRunning):
        client.ask("critic", "review", wait_for=-1e-05).check()
    with pytest.raises(Refused):
        client.spawn("critic", "review")
    with pytest.raises(Refused, match="--model"):
        client.ask("critic", "review", model="haiku")
    until(lambda: model.requests and client.why("critic").activity is Activity.WAITING_ON_MODEL)
    with pytest.raises(TurnFailed, match="stopped"):
        client.stop("critic")[0].check()
    client.retry("critic")
    with pytest.raises(UsageLimitReached):
        client.wait("critic")[0].check()


@pytest.mark.commands_in_process
def test_threads_may_share_one_bridge(bridge):
    bridge.fake("result(prompt.split()[-1])")
    client = Bridge(bridge.root, env=bridge.env)
    with ThreadPoolExecutor(6) as pool:
        answers = list(pool.map(lambda n: client.ask(f"w{n % 2}", str(n)).result, range(6)))
    assert answers == [str(n) for n in range(6)]
    assert len(bridge.fake_calls()) == 6


async def test_cancelling_an_await_leaves_the_worker_running(bridge, api, gate):
    async_client = AsyncBridge(bridge.root, env=bridge.env)
    api.queue(Reply("the answer", hold=gate))
    asking = asyncio.create_task(async_client.ask("critic", "review"))
    await asyncio.to_thread(until, lambda: api.requests)
    asking.cancel()
    with pytest.raises(asyncio.CancelledError):
        await asking

    assert (await async_client.status("critic"))[0].state == "running"
    gate.set()
    assert [turn.result for turn in await async_client.wait()] == ["the answer"]


async def test_a_cancel_during_delivery_leaves_the_turn_undelivered(
    project, async_client, monkeypatch
):
    def deliver_and_cancel(ledger, caller, results):
        loop.call_soon_threadsafe(waiting.cancel)
        return deliver(ledger, caller, results)

    loop = asyncio.get_running_loop()
    await async_client.spawn("critic", "review")
    project.advance()
    with monkeypatch.context() as patch:
        patch.setattr("bridge.client.async_bridge.deliver", deliver_and_cancel)
        waiting = asyncio.create_task(async_client.wait())
        with pytest.raises(asyncio.CancelledError):
            await waiting
    assert [turn.result for turn in await async_client.wait()] == ["ok"]
    await async_client.recycle("critic")
    project.advance()
    assert (await async_client.digest("critic")).text == "ok"


def test_a_script_that_raises_fails_the_turn_and_the_block(bridge, claude):
    turns = []
    with pytest.raises(ZeroDivisionError), ScriptedAPI(lambda request: 1 / 0) as api:
        turns.append(Bridge(bridge.root, env=sandbox_env(api, bridge.home, claude)).ask("a", "p"))
    assert "ZeroDivisionError" in turns[0].error.message


async def test_the_loop_runs_while_the_ledger_is_locked(project, async_client):
    project.ask("critic", "one")
    with closing(sqlite3.connect(project.state / "ledger.db", timeout=PATIENCE_S)) as ledger:
        ledger.execute("BEGIN IMMEDIATE")
        calls = asyncio.gather(async_client.resume("critic", "two"), async_client.why("critic"))
        done, _ = await asyncio.wait([calls], timeout=0.3)
        assert not done
    assert (await calls)[0].turn == 2


async def test_pending_waits_hold_no_threads(project, async_client, model, gate):
    asyncio.get_running_loop().set_default_executor(ThreadPoolExecutor(1))
    model.queue(Reply(hold=gate))
    project.run("spawn", "critic", "review")
    waits = asyncio.gather(*(async_client.wait("critic") for _ in range(10)))
    await async_client.stop("critic")
    assert {turn.state for (turn,) in await waits} == {"stopped"}
    assert await async_client.close(all=True) == ["critic"]


def test_a_type_checker_sees_the_api(tmp_path):
    program = tmp_path / "program.py"
    program.write_text(
        "from bridge import AsyncBridge, Bridge, TurnResult\n"
        "turn: TurnResult = Bridge().ask('a', 'b', effort='high')\n"
        "Bridge().ask('a', 'b', max_tokens='many')\n"
    )
    mypy = [sys.executable, "-m", "mypy", "--strict", "--cache-dir", ROOT / ".mypy_cache", program]
    errors = subprocess.run(mypy, cwd=ROOT, capture_output=True, text=True).stdout.splitlines()
    assert ["program.py:3" in line for line in errors if "error:" in line] == [True]
