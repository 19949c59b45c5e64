"""A process that an earlier release launched is recognised after the upgrade."""

import json
import os
import subprocess
from contextlib import contextmanager

import pytest

from bridge.system import identity
from tests.support.workspace import alive
from tests.upgrades.samples import RELEASES, unpack


@contextmanager
def sleeper():
    """Yield a new process's identity as the releases stored it: on Linux, in clock ticks."""
    with subprocess.Popen(["sleep", "600"]) as child:
        try:
            pid, boot, started = identity.identify(child.pid)
            yield pid, boot, round(started * os.sysconf("SC_CLK_TCK")) if boot else started
        finally:
            child.kill()


@pytest.mark.parametrize("ledger_format", RELEASES)
def test_a_running_claude_and_its_hidden_daemon_are_found_and_stopped(project, ledger_format):
    unpack(ledger_format, project)
    ((folder,),) = project.sql("SELECT folder FROM invocations WHERE ended_at IS NULL")
    (files,) = project.state.glob(f"handles/busy-*/{folder}")
    with sleeper() as (pid, boot, born), sleeper() as daemon:
        identified = f"pid = {pid}, boot = '{boot}', born = {born}"
        identified += ", namespace = ''" if ledger_format > 1 else ""
        project.sql(f"UPDATE invocations SET {identified} WHERE ended_at IS NULL")
        (files / "seen.json").write_text(json.dumps([daemon]))

        assert project.status("busy")["claude_pid"] == pid
        project.run("stop", "busy")
        assert (alive(pid), alive(daemon[0])) == (False, False)
