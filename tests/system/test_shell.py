"""Running a user's shell command, as `notify`, `worktree_setup` and a self-fix's check do."""

import os

import pytest

from bridge.system import shell
from bridge.system.capped_log import MAX_LOG_BYTES
from tests.support.workspace import alive, kill, until

ENV = {"PATH": os.defpath}


def test_a_command_gets_its_input_and_gives_both_streams_and_its_exit_code(tmp_path):
    assert shell.capture("cat; echo err >&2; exit 3", tmp_path, ENV, b"in\n") == (3, "in\nerr\n")


def test_only_the_end_of_long_output_is_kept(tmp_path):
    exit_code, output = shell.capture("yes | head -c 20000000; echo last", tmp_path, ENV)
    assert (exit_code, output[-7:]) == (0, "y\nlast\n")
    assert len(output) <= MAX_LOG_BYTES


def test_a_command_that_prints_without_end_is_capped_and_killed_at_its_limit(tmp_path):
    log = tmp_path / "log"
    with pytest.raises(TimeoutError):
        shell.run("yes", log, tmp_path, ENV, limit_s=0.3)
    assert not log.exists() or log.stat().st_size <= MAX_LOG_BYTES


def test_a_server_that_a_command_leaves_does_not_hold_up_its_result(tmp_path):
    server = int(shell.capture("sleep 600 & echo $!", tmp_path, ENV)[1])
    try:
        assert alive(server)
    finally:
        kill(server)


def test_a_notify_command_that_prints_a_lot_fills_no_file(bridge):
    folder = bridge.home / "temporary"
    folder.mkdir()
    command = "yes | head -c 50000000; cat $TMPDIR/tmp* | wc -c > size; mv size size.txt"
    bridge.env |= {"PHANES_BRIDGE_NOTIFY": command, "TMPDIR": str(folder)}
    bridge.fake("sys.exit(1)")
    bridge.ask("critic", "review", code=1)
    until((bridge.root / "size.txt").exists, "the notification")
    assert 0 < int((bridge.root / "size.txt").read_text()) < 3 * MAX_LOG_BYTES
