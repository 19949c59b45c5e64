"""The commands that an orchestrator calls on every turn pay for nothing that they don't use."""

import subprocess
import sys

HEAVY = {"asyncio", "pydantic", "rich", "bridge.phanes"}
LIST_MODULES = """
import sys
from bridge.cli.main import run

exit_code = run()
print("modules:", *sys.modules)
sys.exit(exit_code)
"""


def test_frequent_commands_import_nothing_heavy(bridge):
    bridge.fake("hang() if prompt == 'hang' else result()")
    bridge.run("spawn", "busy", "hang")
    bridge.running("busy")
    bridge.program = [sys.executable, "-c", LIST_MODULES]
    for command in (
        "spawn new p",
        "ask critic p --json",
        "resume critic p --wait",
        "wait critic",
        "status",
        "history",
    ):
        loaded = set(bridge.run(*command.split()).stdout.partition("modules:")[2].split())
        assert "bridge.store.ledger" in loaded, command
        assert not loaded & HEAVY, command
        assert command != "status" or "bridge.lifecycle.turns" not in loaded
        assert command.split()[0] in ("spawn", "ask") or "bridge.git.worktrees" not in loaded


def test_a_runner_that_tracks_changes_loads_nothing_heavy():
    modules = "bridge.runner.loop, bridge.invocation.watch, bridge.git.snapshots"
    code = f"import sys, {modules}; print(*sys.modules)"
    loaded = subprocess.check_output([sys.executable, "-c", code], env={}, text=True).split()
    assert not {"hashlib", "zoneinfo", *HEAVY} & set(loaded)


def test_a_runner_loads_only_what_a_launch_needs_before_it_launches():
    code = "import sys, bridge.runner.loop; print(*sys.modules)"
    loaded = subprocess.check_output([sys.executable, "-c", code], env={}, text=True).split()
    later = {"bridge.invocation.settle", "bridge.git.snapshots", "dataclasses", "orjson", "tomllib"}
    assert not later & set(loaded)
