"""The commands that an orchestrator calls on every turn pay for nothing that they don't use."""

import sys

import pytest

HEAVY = {"asyncio", "pydantic", "rich", "bridge.phanes"}
LIST_MODULES = """
import sys
from bridge.cli.main import main

try:
    main()
finally:
    print("modules:", *sys.modules)
"""


@pytest.mark.parametrize(
    "command",
    ["spawn new p", "resume critic p --wait", "ask critic p --json", "wait critic", "status"],
)
def test_frequent_commands_import_nothing_heavy(bridge, command):
    bridge.fake("hang() if prompt == 'hang' else result()")
    bridge.ask("critic", "first")
    bridge.run("spawn", "busy", "hang")
    bridge.running("busy")
    bridge.program = [sys.executable, "-c", LIST_MODULES]
    loaded = set(bridge.run(*command.split()).stdout.partition("modules:")[2].split())
    assert "bridge.store.ledger" in loaded
    assert not loaded & HEAVY


def test_a_runner_that_tracks_changes_loads_nothing_heavy(bridge):
    modules = "bridge.runner.loop, bridge.invocation.watch, bridge.git.snapshots"
    bridge.program = [sys.executable, "-c", f"import sys, {modules}; print(*sys.modules)"]
    assert not {"zoneinfo", *HEAVY} & set(bridge.run().stdout.split())
