"""The commands that an orchestrator calls on every turn pay for nothing that they don't use."""

import sys

import pytest

HEAVY = {"asyncio", "yaml", "psutil", "pydantic", "rich", "tomllib", "bridge.phanes"}
LIST_MODULES = """
import os, sys
from bridge.cli.main import main

def leave(code, exit=os._exit, caller=os.getpid()):
    if os.getpid() == caller:
        print("modules:", *sys.modules, flush=True)
    exit(code)

os._exit = leave
main()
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
    # Without /proc, it is psutil that identifies a process.
    assert loaded & HEAVY <= (set() if sys.platform == "linux" else {"psutil"})


def test_a_runner_that_tracks_changes_loads_nothing_heavy(bridge):
    modules = "bridge.runner.loop, bridge.invocation.watch, bridge.git.snapshots"
    bridge.program = [sys.executable, "-c", f"import sys, {modules}; print(*sys.modules)"]
    assert not {"zoneinfo", *HEAVY} & set(bridge.run().stdout.split())


def test_importing_the_command_line_leaves_the_garbage_collector_on(bridge):
    code = "import gc, bridge.cli.main, bridge.cli.command_group; print(gc.isenabled())"
    bridge.program = [sys.executable, "-c", code]
    assert bridge.run().stdout == "True\n"
