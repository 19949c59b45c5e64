"""The Python API, on inputs at its edges."""

import asyncio
import subprocess
import sys

import pytest

from bridge import AsyncBridge, Bridge, InvalidInput, UsageReport
from tests.support.workspace import until


@pytest.mark.parametrize(("method", "what"), [("approve", 1), ("deny", 1), ("tell", "Stop")])
async def test_a_bad_wait_for_is_refused_before_anything_is_sent(tmp_path, method, what):
    with pytest.raises(InvalidInput, match="wait_for is 'soon'"):
        getattr(Bridge(tmp_path, env={}), method)("tester", what, wait_for="soon")
    with pytest.raises(InvalidInput, match="wait_for is 'soon'"):
        await getattr(AsyncBridge(tmp_path, env={}), method)("tester", what, wait_for="soon")


@pytest.mark.commands_in_process
def test_leaving_the_block_closes_what_a_cancelled_map_was_still_spawning(bridge):
    bridge.fake("import time; time.sleep(600)")
    client = Bridge(bridge.root, env=bridge.env)

    async def cancel_a_map():
        async with AsyncBridge(bridge.root, env=bridge.env) as owner:
            mapping = asyncio.create_task(owner.map(["go"] * 4))
            await asyncio.to_thread(until, client.status)
            mapping.cancel()

    asyncio.run(cancel_a_map())  # which returns only when its threads have
    assert [one.state for one in client.status(all=True)] == ["closed"] * 4


def test_a_usage_report_takes_its_fields_in_the_released_order():
    report = UsageReport("usage", 0.5, 2, ["handles"], ["invocations"])
    assert (report.handles, report.invocations) == (["handles"], ["invocations"])


MERGE_AND_LEAVE_AN_ORPHAN = """
import subprocess, psutil, bridge
bridge.Bridge().merge("a")
orphan = psutil.Process(int(subprocess.check_output("sleep 600 >&- & echo $!", shell=True)))
print(orphan in psutil.Process().children())
orphan.kill()
"""


@pytest.mark.commands_in_process
def test_a_program_that_ran_a_check_does_not_become_the_parent_of_its_orphans(bridge):
    bridge.repository()
    bridge.fake("open('work', 'w'); result()")
    bridge.ask("a", "go", "--worktree", "--allow", "Bash")
    bridge.run("set", "a", "--check", 'touch "$HOME/checked"')
    command = [sys.executable, "-c", MERGE_AND_LEAVE_AN_ORPHAN]
    assert subprocess.check_output(command, cwd=bridge.root, env=bridge.env) == b"False\n"
    assert (bridge.home / "checked").exists()
