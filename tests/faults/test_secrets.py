"""A secret is never stored or shown, whichever process handles the turn."""

import pytest

from bridge import Bridge
from bridge.testing import Reply
from tests.support.scripted_model import HANG
from tests.support.workspace import BASH, until

pytestmark = pytest.mark.commands_in_process
SECRET = {"DB_PASSWORD": "correct horse battery"}


def test_no_secret_reaches_the_disk_whoever_settles_the_turn(bridge):
    bridge.fake("sys.exit('refused: ' + os.environ['DB_PASSWORD'])")
    bridge.run("spawn", "critic", "p", env=SECRET | bridge.crash_at("before:invocation settled"))
    until(lambda: (bridge.home / "crashed").exists() and not bridge.processes())
    bridge.run("status")
    stored = b"".join(path.read_bytes() for path in bridge.root.rglob("*") if path.is_file())
    assert (b"refused: ***" in stored, b"horse" in stored) == (True, False)


def test_a_secret_is_masked_for_those_who_lack_it(bridge, api):
    api.queue(Reply.bash(f"login '{SECRET['DB_PASSWORD']}'; echo $$ > tool.pid; sleep 600"))
    client = Bridge(bridge.root, env=bridge.env | SECRET)
    client.spawn("critic", "review", flags=BASH[1:])
    bridge.why("critic", "running_tool")
    for shown in (
        str(client.why("critic")),
        str(client.status()),
        bridge.run("logs", "critic").stdout,
    ):
        assert ("login" in shown, "horse" in shown) == (True, False)


def test_every_view_masks_the_error_of_an_idle_handle(project, model):
    model.queue(Reply(status=400), HANG)
    project.run("spawn", "failed", "go")
    project.sql("UPDATE turns SET error = json_set(error, '$.message', 'token=hunter2hunter2')")
    project.run("spawn", "busy", "go")
    project.run("spawn", "waiter", "go", "--with", "busy")
    project.run("stop", "waiter", "--reason", "token=hunter2hunter2")
    shown = [project.run("why", name).stdout for name in ("failed", "waiter")]
    shown += [project.run("status").stdout, project.run("status", "--check", code=1).stdout]
    assert [("token=***" in one, "hunter2" in one) for one in shown] == [(True, False)] * 4
