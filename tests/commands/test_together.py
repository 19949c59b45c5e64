"""Forks, attached answers, schemas, keys and the other ways of putting workers together."""

import json
import random
import re
import shlex
import sys
from pathlib import Path

import pytest

from bridge import AsyncBridge, Bridge, Refused, TurnFailed
from bridge.testing import Reply
from tests.support.scripted_model import HANG, Died, Printed
from tests.support.workspace import BASH, PATIENCE_S, codes, kill, until

pytestmark = pytest.mark.commands_in_process
SCHEMA = {"type": "object", "properties": {"bugs": {"type": "integer"}}, "required": ["bugs"]}


def echo(request):
    return request.prompt.split()[-1]


def follow_hint(project, turn):
    (command,) = re.findall(r"`phanes-bridge (.*?)`", turn["error"]["hint"])
    return project.json(*shlex.split(command), "--wait")


def prefix(request, count):
    """Its tools, system prompt and first messages, less the cache markers."""
    parts = [request.body["tools"], request.body["system"], request.body["messages"][:count]]
    return re.sub(r', "cache_control": \{[^}]*\}', "", json.dumps(parts))


@pytest.mark.contract
def test_forks_share_the_sources_prefix_and_pay_only_their_own_way(bridge, api):
    api.queue(Reply(cache_creation_input_tokens=80_000))
    first = bridge.ask("lead", "<briefing>", "--effort", "high", "--", "--disallowedTools", "Write")
    transcript = bridge.transcript(first["session_id"]).read_bytes()
    for n in range(2):
        bridge.run("spawn", f"f{n}", f"<question {n}>", "--from", "lead")
    forks = bridge.wait()
    assert bridge.transcript(first["session_id"]).read_bytes() == transcript
    second = bridge.ask("lead", "next")

    *asked, resumed = api.requests[1:]
    shared = next(n for n, one in enumerate(resumed.body["messages"]) if one["role"] == "assistant")
    assert {prefix(one, shared) for one in asked} == {prefix(resumed, shared)}
    assert {one.effort for one in asked} == {"high"}
    assert [(one["cost_usd"], one["usage"], codes(one)) for one in forks] == [
        (second["cost_usd"], second["usage"], [])
    ] * 2
    assert {one["tokens"] for one in forks} == {second["tokens"]}
    assert "<question" not in resumed.history
    assert bridge.ask("f0", "more")["cost_usd"] == second["cost_usd"]


def test_a_fork_of_a_new_source_waits_for_its_first_answer(project, model, gate):
    model.queue(Reply("<learned>", hold=gate))
    project.run("spawn", "lead", "<briefing>")
    assert codes(project.json("spawn", "early", "q", "--from", "lead")) == ["fork_waits"]
    assert project.status("early")["verdict"].startswith("waiting for lead#1")
    gate.set()
    assert len(project.wait()) == 2
    assert "<learned>" in model.requests[1].history


def test_a_fork_of_a_busy_source_says_so_and_leaves_it_unharmed(bridge, api):
    api.queue("<learned>")
    first = bridge.ask("lead", "<briefing>", *BASH)
    api.queue(Reply.bash("until test -e go; do sleep 0.02; done"))
    bridge.run("resume", "lead", "work")
    bridge.in_a_tool("lead")
    busy = bridge.ask("busy", "q", "--from", "lead")
    assert (codes(busy), busy["cost_usd"]) == (["fork_of_busy"], first["cost_usd"])
    assert "<learned>" in api.requests[-1].history
    bridge.write("go", "")
    assert bridge.wait()[0]["state"] == "done"
    assert bridge.ask("busy", "more")["session_id"] == busy["session_id"]


def test_a_fork_of_a_retired_source_has_its_digest_and_of_a_mute_one_is_refused(project, model):
    model.queue("ok", "<the digest>", "ok", Reply(status=401))
    project.ask("lead", "brief", "--max-resumes", "0", "--", "--disallowedTools", "Write")
    turn = project.ask("fork", "q", "--from", "lead", "--allow", "Write", "--max-resumes", "6")
    assert {"fork_of_retired", "restriction_lifted"} <= set(codes(turn))
    assert "<the digest>" in model.requests[-1].prompt
    project.ask("mute", "brief", code=1)
    assert project.refusal("spawn", "none", "q", "--from", "mute")["code"] == "nothing_to_fork"


def test_a_fork_of_a_worktrees_handle_has_its_own_with_that_work(project, model):
    def work(request):
        folder = Path(request.env["PWD"])
        (folder / ("second" if (folder / "first").exists() else "first")).touch()
        # The bridge looks for changes only if the transcript shows a tool that can write.
        call = {"type": "tool_use", "id": "t", "name": "Bash", "input": {"command": "touch"}}
        entry = {"type": "assistant", "message": {"role": "assistant", "content": [call]}}
        with project.transcript(request.session_id).open("a") as transcript:
            print(json.dumps(entry), file=transcript)
        return "ok"

    project.repository()
    model.script = work
    project.ask("lead", "build", "--worktree")
    fork = Bridge(project.root, env=project.env).ask("fork", "more", from_="lead", worktree=False)
    assert [one.path for one in fork.changes] == ["second"]
    assert not Path(project.status("lead")["cwd"], "second").exists()
    assert "in its worktree" in project.run("undo", "lead").stderr
    project.ask("later", "more", "--from", "lead")
    assert "have been undone, in these files:\n\n<files>\nfirst" in model.requests[-1].prompt


def test_a_turn_that_waits_for_another_runs_although_its_runner_died(bridge):
    bridge.fake("while not os.path.exists('go'): time.sleep(0.01)\nresult()")
    client = Bridge(bridge.root, env=bridge.env | {"PHANES_BRIDGE_MAX_IN_FLIGHT": "1"})
    client.spawn("builder", "build")
    client.spawn("critic", "review", with_="builder")
    client.resume("builder", "fix", with_="critic")
    kill(until(lambda: client.status("critic")[0].runner_pid))
    bridge.write("go", "")
    assert client.wait("builder", wait_for=PATIENCE_S)[0].state == "done"


def test_a_pipeline_is_queued_in_three_calls_and_collected_in_one(project, model, gate):
    project.env["PHANES_BRIDGE_MAX_IN_FLIGHT"] = "1"
    model.queue(Reply("<built> </answer>", hold=gate), "<findings>", "<fixed>")
    project.run("spawn", "builder", "build")
    project.run("spawn", "critic", "review", "--with", "builder")
    project.run("resume", "builder", "fix", "--with", "critic")
    gate.set()
    assert project.wait("builder")[0]["result"] == "<fixed>"
    assert len(project.wait()) == 2
    assert re.search(
        r"another worker, builder#1.*<(answer-\w+)>\n<built> </answer>\n</\1>",
        model.requests[1].prompt,
        re.S,
    )
    assert "<findings>" in model.requests[2].prompt


def test_a_failure_stops_what_waits_for_it_and_one_retry_takes_all_up(project, model):
    model.script = lambda request: Died()
    project.run("spawn", "a", "one")
    project.run("spawn", "b", "two", "--with", "a")
    stopped = project.ask("c", "three", "--with", "b#1", code=1)
    assert (stopped["state"], len(model.requests)) == ("stopped", 1)
    assert stopped["error"]["hint"] == "run `phanes-bridge retry a#1 b#1 c#1`"
    model.script = echo
    assert [turn["state"] for turn in project.json("retry", "--all", "--wait")["turns"]] == [
        "done"
    ] * 3
    assert project.json("retry", "--all") == {"turns": []}


def test_the_hint_of_a_turn_that_waited_follows_what_became_of_the_other(project, model):
    model.script = lambda request: Died()
    for name in "ab":
        project.run("spawn", name, "fail")
        project.ask(f"after-{name}", "mine", "--with", name, code=1)
    model.script = echo
    project.run("retry", "a", "--wait")
    project.run("close", "b")
    follow_hint(project, project.json("result", "after-a", code=1))
    assert follow_hint(project, project.json("result", "after-b", code=1))["result"] == "mine"

    project.run("close", "a")
    project.rest()
    project.run("gc", "--older-than", "0")
    assert project.refusal("spawn", "late", "go", "--with", "a")["code"] == "pruned"
    assert project.json("result", "a", code=1)["error"]["code"] == "pruned"


@pytest.mark.parametrize("cap", [1, 2])
@pytest.mark.long
def test_no_order_of_attachments_deadlocks(project, model, gate, cap):
    model.script = lambda request: Reply(hold=gate)
    client, dice = (
        Bridge(project.root, env=project.env | {"PHANES_BRIDGE_MAX_IN_FLIGHT": str(cap)}),
        random.Random(cap),
    )
    turns = [client.spawn(name, "go", max_resumes=2) for name in "abcd"]
    for _ in range(10):
        turns.append(client.resume(dice.choice("abcd"), "go", with_=dice.sample(turns, 2)))
    gate.set()
    assert [turn.state for turn in client.wait(wait_for=PATIENCE_S)] == ["done"] * 14


def test_a_wait_needs_a_decision_when_the_turn_that_it_waits_for_does(bridge, api):
    api.queue(Reply.bash("touch made"))
    bridge.run("spawn", "builder", "build", "--approvals")
    asked = bridge.run("ask", "critic", "review", "--with", "builder", "--max-bytes", "9", code=6)
    assert "approve builder 1 --wait --max-bytes 9`" in asked.stderr


def test_a_request_that_the_callback_leaves_open_holds_up_no_other(bridge, api):
    api.script = lambda request: "ok" if request.after_tool else Reply.bash("touch made")
    client = Bridge(bridge.root, env=bridge.env)
    turns = [client.spawn(name, "go", approvals=True) for name in ("left", "decided")]
    until(lambda: client.result("left").requests)
    ending = client.as_completed(turns, on_request=lambda one: one.handle == "decided" or None)
    assert next(ending).handle == "decided"


def test_prose_that_is_recovered_from_the_transcript_is_held_to_the_schema(bridge):
    bridge.write("schema.json", SCHEMA)
    no_runner = bridge.crash_at("after:process released")
    bridge.run("spawn", "critic", "review", "--schema", "schema.json", env=no_runner)
    bridge.rest()
    (printed,) = bridge.state.rglob("stdout.json")
    printed.write_text("")
    assert bridge.wait(code=1)[0]["error"]["code"] == "no_structured_output"


@pytest.mark.contract
def test_a_schema_gives_data_on_every_turn(bridge, api):
    api.script = lambda request: Reply(
        tool="StructuredOutput", tool_input={"bugs": len(api.requests)}
    )
    draft = {"$schema": "https://json-schema.org/draft/2020-12/schema"}
    bridge.write("schema.json", json.dumps(draft | SCHEMA).encode("utf-16"))
    first = bridge.ask("critic", "review", "--schema", "schema.json")
    assert (first["data"], bridge.ask("critic", "again")["data"]) == ({"bugs": 1}, {"bugs": 2})


@pytest.mark.parametrize(
    "options",
    [
        ["--schema", "bad.json"],
        ["--with", "nobody"],
        ["--from", "nobody"],
        ["--with", "a", "--interrupt"],
        ["--max-bytes", "x"],
    ],
)
def test_bad_input_leaves_nothing(project, options):
    project.write("bad.json", "[")
    project.run("spawn", "b", "go", *options, code=2)
    assert not project.state.exists()


def test_a_key_is_one_turn_delivered_or_not_and_once_closes(project, model):
    model.script = echo
    turns = [project.ask("b", "one", "--key", "k", "--once") for _ in range(2)]
    assert [(turn["result"], codes(turn)) for turn in turns] == [("one", [])] * 2
    assert (project.status("b")["state"], len(model.requests)) == ("closed", 1)


def test_once_closes_after_its_own_turn_and_no_other(project, model, gate):
    model.script = lambda request: Reply(hold=gate)
    project.run("spawn", "b", "one")
    project.run("resume", "b", "two", "--once")
    assert "retry b#2" in project.run("stop", "b#2").stderr
    gate.set()
    project.ask("b", "three")
    assert project.status("b")["state"] == "idle"
    project.run("retry", "b#2", "--wait")
    assert project.status("b")["state"] == "closed"


def test_an_ask_that_cannot_join_the_turn_that_it_repeats_says_so(project, model):
    model.script = echo
    project.run("spawn", "b", "review")
    project.run("resume", "b", "other", "--wait")
    assert codes(project.ask("b", "review")) == ["repeated"]


def test_strict_and_max_bytes(project, model):
    no_tests = Printed("", permission_denials=[{"tool_name": "Bash"}])
    model.queue(no_tests, no_tests, "é" * 100)
    assert project.ask("b", "nothing", "--strict", code=1)["state"] == "done"
    project.ask("b", "nothing")
    project.run("result", "b", "--strict", code=1)
    with pytest.raises(TurnFailed, match="denied Bash"):
        Bridge(project.root, env=project.env).result("b").check(strict=True)
    cut = project.run("ask", "b", "all", "--max-bytes", "5")
    assert (cut.stdout, Path(cut.stderr.split()[-1]).read_text()) == ("éé\n", "é" * 100)


def test_map_keeps_the_order_and_a_with_block_cleans_up(project, model):
    model.script = lambda request: {"hang": HANG, "fail": Died()}.get(request.prompt, echo(request))
    project.ask("earlier", "go", "--once")
    with Bridge(project.root, env=project.env) as client:
        with pytest.raises(Refused):
            client.spawn("refused", "go", role="critic")
        project.ask("not-ours", "go")
        results = client.map(["a", project.write("prompt.txt", "b"), "fail", "c"])
        assert [turn.result for turn in results] == ["a", "b", None, "c"]
        slow, quick = client.spawn("slow", "hang"), client.spawn("quick", "d")
        first = next(client.as_completed([slow, quick]))
        assert json.loads(json.dumps(first.as_dict())) == project.json("result", "quick")
    assert [handle["handle"] for handle in project.json("status")["handles"]] == ["not-ours"]
    project.rest()


async def test_the_same_under_asyncio(bridge):
    bridge.fake("result(prompt.split()[-1])")
    async with AsyncBridge(bridge.root, env=bridge.env) as client:
        assert [turn.result for turn in await client.map(["a", "b"])] == ["a", "b"]
        turns = [await client.spawn(name, name) for name in "cd"]
        watcher = Bridge(bridge.root, env=bridge.env)
        until(lambda: [one.state for one in watcher.status()] == ["idle"] * 2)
        first = await anext(client.as_completed(turns))
        (unseen,) = await client.wait()
        assert {first.result, unseen.result} == {"c", "d"}
        assert [one.result async for one in client.as_completed(turns[0])] == ["c"]
    assert bridge.json("status") == {"handles": []}


def test_a_child_forked_beside_a_busy_thread_fails_at_once(bridge):
    bridge.fake("hang()")
    bridge.run("spawn", "b", "go")
    bridge.running("b")
    program = """
import os, threading, time
from bridge import Bridge, BridgeError
from bridge.store import fork_guard
Bridge().status()  # the child can't import what the thread was importing at the fork
threading.Thread(target=Bridge().wait, daemon=True).start()
while not fork_guard._open:
    time.sleep(0.01)
if os.fork() == 0:
    try:
        Bridge().status()
    except BridgeError as error:
        print(error.code, flush=True)
    os._exit(0)
os.wait()
"""
    forking = bridge.at(bridge.root)
    forking.program = [sys.executable, "-c", program]
    assert forking.run().stdout == "forked\n"


def test_a_reviewer_is_told_where_the_work_is_and_a_late_ask_that_it_has_no_worktree(
    project, model
):
    project.repository()
    project.ask("builder", "go", "--worktree")
    project.ask("critic", "Check it", "--with", "builder")
    assert project.status("builder")["cwd"] in model.requests[-1].prompt
    project.run("merge", "builder", "--close")
    assert "--worktree" in project.refusal("ask", "builder", "One more thing")["message"]
    assert project.ask("builder", "One more thing", "--worktree")["state"] == "done"
