"""A turn's processes end with it, even those that are hard to find."""

import subprocess
import sys

import psutil
import pytest

from bridge.system import identity, tree
from bridge.testing import Reply
from tests.support.workspace import BASH, alive, kill


def test_a_tree_is_ended_although_no_environment_can_be_read(monkeypatch):
    def broken(process):
        raise SystemError

    monkeypatch.setattr(psutil.Process, "environ", broken)
    command = ["sh", "-c", "sleep 600 & echo $!; wait"]
    with subprocess.Popen(command, stdout=subprocess.PIPE) as root:
        child = int(root.stdout.readline())
        tree.Tree(identity.identify(root.pid), "MARK", "value").end()
    assert not alive(child)


@pytest.mark.skipif(sys.platform != "linux", reason="elsewhere it must live until it is seen")
@pytest.mark.parametrize("ending", ["true", "sleep 600"])
@pytest.mark.commands_in_process
def test_a_daemon_that_hides_its_marker_ends_with_its_turn(bridge, api, ending):
    daemon = "(env -i setsid sh -c 'echo $$ > daemon.pid; exec sleep 600' >/dev/null 2>&1 &)"
    api.queue(Reply.bash(f"{daemon}; until test -s daemon.pid; do :; done; {ending}"))
    bridge.run("spawn", "critic", "serve", *BASH)
    pid = bridge.pid_in("daemon.pid")
    bridge.run("wait" if ending == "true" else "stop", "critic")
    survived = alive(pid)
    kill(*[pid] * survived)
    assert not survived
