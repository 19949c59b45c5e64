"""`logs`, and following events from Python."""

import asyncio
import json

import pytest

from bridge import AsyncBridge, Bridge
from bridge.api.monitor.logs import LogFollower
from bridge.callers.caller import locate
from bridge.testing import Reply
from tests.support.workspace import BASH, PATIENCE_S

pytestmark = pytest.mark.commands_in_process


def test_logs_give_the_last_lines_every_handle_and_one_event_a_line(bridge, api):
    api.queue(Reply.bash("true"))
    for name in ("a", "b", "a"):
        bridge.ask(name, "go", *BASH)
    whole = bridge.json("logs", "a")["events"]
    assert bridge.json("logs", "a", "-n", "7")["events"] == whole[-7:]
    events = bridge.json("logs")["events"]
    assert [event["handle"] for event in events if event["kind"] == "done"] == ["a", "b", "a"]
    followed = bridge.run("logs", "--follow", "--json", "-n", "2", "--wait-for", "0.1").stdout
    assert list(map(json.loads, followed.splitlines())) == events[-2:]
    assert bridge.json("logs", "--since", "0")["events"] == []


async def test_events_can_be_followed_from_python(bridge):
    bridge.fake("result()")
    client = AsyncBridge(bridge.root, env=bridge.env)

    async def first_ending():
        async for event in client.events(follow=True):
            if event.kind == "done":
                break
        return event.handle

    listening = asyncio.create_task(first_ending())
    await client.spawn("b", "go")
    kinds = [event.kind for event in Bridge(bridge.root, env=bridge.env).events("b", follow=True)]
    assert (await listening, kinds) == ("b", ["queued", "launched", "done"])
    assert [turn.prompt for turn in await client.history()] == ["go"]


def test_a_slow_follower_misses_nothing_of_a_turn_that_ends_meanwhile(project, model, gate):
    model.queue(Reply("first", hold=gate), "second")
    project.run("spawn", "a", "one")
    project.run("resume", "a", "two")
    follower = LogFollower(locate(None, str(project.root), project.env), "a", None, None)
    lines = follower.lines(follow_s=PATIENCE_S)
    next(line for line in lines if line.entry.kind == "prompt")
    gate.set()
    project.rest()
    assert [line.entry.text for line in lines if line.entry.kind == "said"] == ["first", "second"]


def test_logs_show_a_successors_prompt_whatever_its_handoff_template(bridge):
    bridge.write(".phanes/bridge-templates/handoff.md", "Our own words.\n\n{{digest}}\n")
    bridge.ask("a", "go on")
    bridge.run("recycle", "a")
    bridge.ask("a", "go")
    events = bridge.json("logs", "a")["events"]
    prompts = [event["text"] for event in events if event["kind"] == "prompt"]
    assert (prompts[0], prompts[-1]) == ("go on", "go")
