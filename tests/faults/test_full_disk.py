"""With nowhere to write, a user can still look, stop and clean up."""

import os
import resource

import pytest

from bridge.testing import Reply
from tests.support.disk import fill, runner_suspended, small_disk
from tests.support.workspace import alive, can_unshare, codes, limited, until

needs_a_disk = pytest.mark.skipif(not can_unshare(), reason="it needs to mount a small disk")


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


@pytest.mark.skipif(not os.path.exists("/dev/full"), reason="it needs /dev/full")
def test_output_that_cannot_be_written_is_a_plain_error(bridge):
    with open("/dev/full", "w") as full:
        failed = bridge.run("status", "--json", stdout=full, code=1)
    assert failed.stderr.startswith("error: can't use <stdout>: No space left")
