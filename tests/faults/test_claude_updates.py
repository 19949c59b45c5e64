"""`claude` moves, or changes its version, between two turns."""

import pytest

from bridge.testing import bundled_claude
from tests.support.workspace import codes

pytestmark = pytest.mark.commands_in_process


def test_a_claude_that_an_update_has_moved_is_found_again(bridge):
    old, new = bridge.home / "v1", bridge.home / "v2"
    old.mkdir()
    (old / "claude").symlink_to(bundled_claude())
    bridge.env |= {"PHANES_BRIDGE_CLAUDE": "claude", "PATH": f"{old}:{new}"}
    bridge.ask("critic", "one")
    old.rename(new)
    assert [codes(bridge.ask("critic", prompt)) for prompt in "ab"] == [["claude_moved"], []]


def test_spend_is_counted_when_claude_goes_back_a_version_and_on_again(bridge, oldest_claude):
    link = bridge.home / "claude"
    bridge.env["PHANES_BRIDGE_CLAUDE"] = str(link)
    turns = []
    for version in (bundled_claude(), bundled_claude(), oldest_claude, bundled_claude()):
        link.unlink(missing_ok=True)
        link.symlink_to(version)
        turns.append(bridge.ask("critic", f"turn {len(turns)}"))
    assert [turn["usage"]["output_tokens"] for turn in turns] == [20] * 4
    assert all(0 < turn["cost_usd"] < 0.002 for turn in turns)
