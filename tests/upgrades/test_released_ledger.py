"""What an earlier release stored, or is still running, goes on under this one."""

import copy
import json
import sys

import pytest

from bridge.store import rows, schema
from bridge.testing import Reply
from scripts.bootstrap import RELEASED_COMMITS, RELEASES
from tests.support.batches import as_report, step, verdicts
from tests.support.workspace import SAMPLES, kill, until


@pytest.fixture(params=RELEASED_COMMITS.values())
def old(bridge, request):
    """The same project, as the earlier release's command line sees it."""
    if not (RELEASES / request.param).exists():
        pytest.skip("the history is needed, and `python3 scripts/check.py` unpacks it")
    earlier = copy.copy(bridge)
    earlier.program = [sys.executable, "-m", "bridge"]
    earlier.env = bridge.env | {"PYTHONPATH": str(RELEASES / request.param)}
    return earlier


def within(earlier, later):
    """`later`, less the keys that `earlier` lacks."""
    if isinstance(earlier, dict):
        return {key: within(value, later[key]) for key, value in earlier.items()}
    if isinstance(earlier, list):
        return [within(*pair) for pair in zip(earlier, later, strict=True)]
    return later


def test_a_released_project_opens_whole_and_each_part_goes_on(bridge, old, api, gate):
    api.queue("first", "what I learned", "second", "gone", as_report(verdicts("a")))
    old.ask("critic", "one", "--effort", "high", "--", "--disallowedTools", "Write")
    old.run("recycle", "critic")
    old.ask("critic", "two")
    old.ask("closed", "one")
    old.run("close", "closed")
    old.write("plan.json", {"steps": [step("a", "T1")]})
    old.run("batch", "open", "-f", "plan.json")
    old.ask("reviewer", "review", "--role", "critic", "--steps", "a")
    api.queue(Reply("ahead", hold=gate))
    old.run("spawn", "busy", "one")
    until(lambda: len(api.requests) == 6)
    old.run("resume", "busy", "<queued>")
    kill(old.status("busy")["runner_pid"])
    gate.set()
    until(lambda: not bridge.processes())
    looks = [["result", turn] for turn in ("critic#1", "critic#2", "closed", "busy#1")]
    looks += [["usage"], ["digest", "critic"], ["batch", "status"], ["logs", "critic"]]
    looks += [["status", "critic"], ["status", "closed"]]
    before = [old.json(*look) for look in looks]
    assert bridge.sql("PRAGMA user_version") == [(1,)]

    assert within(before, [bridge.json(*look) for look in looks]) == before
    assert bridge.wait("busy")[0]["state"] == "done"
    assert api.requests[-1].history.count("<queued>") == 1
    third = bridge.ask("critic", "three")
    assert (third["turn"], third["generation"], third["resumes"]) == (3, 2, 1)
    assert (api.requests[-1].effort, "Write" in api.requests[-1].tools) == ("high", False)
    assert bridge.ask("closed", "afresh")["turn"] == 2
    bridge.run("batch", "record", "executor", "--steps", "a")
    assert bridge.json("batch", "close")["receipt"]["steps_completed"] == ["a"]


def test_an_earlier_runner_finishes_its_own_queue_and_its_waiter_is_answered(
    bridge, old, api, gate
):
    api.queue(Reply(hold=gate), "the answer", "a digest")
    old.run("spawn", "critic", "one", "--max-resumes", "1")
    until(lambda: api.requests)
    with old.start("ask", "critic", "two") as waiter:
        until(lambda: old.status("critic")["unfinished_turns"] == 2)
        assert bridge.status("critic")["state"] == "running"
        gate.set()
        assert waiter.communicate()[0] == "the answer\n"
    until(lambda: not bridge.processes())
    kinds = [one["kind"] for one in bridge.json("usage")["invocations"]]
    assert kinds == ["turn", "turn", "digest"]


@pytest.mark.parametrize("env", [{}, {"PHANES_BRIDGE_RETRIES": "1"}], ids=["same", "changed"])
def test_an_earlier_runner_is_handed_none_of_this_releases_work(bridge, old, api, gate, env):
    api.queue(Reply("first", hold=gate), "second")
    old.run("spawn", "critic", "one")
    until(lambda: api.requests)
    bridge.run("resume", "critic", "two", env=env)
    gate.set()
    until((bridge.root / "reports/bridge/critic-2.json").exists, "a new runner, with no wait")

    first, second = bridge.wait()
    assert (first["result"], second["result"], len(api.requests)) == ("first", "second", 2)
    assert first["cost_usd"] == second["cost_usd"]
    assert bridge.sql("SELECT format FROM invocations") == [(1,), (schema.FORMAT,)]


def test_a_stored_key_of_a_later_release_is_no_damage(bridge):
    bridge.fake("hang() if 'hang' in prompt else result()")
    bridge.ask("critic", "one")
    bridge.run("resume", "critic", "hang")
    until(lambda: len(bridge.fake_calls()) == 2)
    for table, column in [("handles", "launch"), ("handles", "settings"), ("turns", "meter")]:
        bridge.sql(f"UPDATE {table} SET {column} = '{{\"novel\": [1],' || substr({column}, 2)")
    bridge.sql("UPDATE events SET kind = 'novel' WHERE id = 1")
    assert bridge.status("critic")["state"] == "running"
    assert bridge.json("logs", "critic")["events"][0]["kind"] == "novel"
    assert [turn["state"] for turn in bridge.json("stop", "--all")["turns"]] == ["stopped"]


def test_rows_that_differ_from_the_released_ones_have_a_format_of_their_own():
    released = json.loads((SAMPLES / "released.json").read_text())
    assert schema.MIGRATIONS[: len(released["migrations"])] == released["migrations"]
    columns = {table: len(kind._fields) for kind, table in rows.TABLES.items()}
    assert columns == released["columns"] or len(released["migrations"]) < schema.FORMAT
