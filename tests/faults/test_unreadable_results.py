"""A result that can't be read costs one turn, and nothing more."""

import resource
import sys

import pytest

from tests.support.scripted_model import Died
from tests.support.workspace import limited, until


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
