"""Keys that claude, or the bridge's own pin, would pass over without a word."""

import pytest

from tests.support.workspace import codes

pytestmark = pytest.mark.commands_in_process


def test_a_ban_in_the_wrong_place_of_the_settings_is_named(bridge, api):
    ban, deny = {"disallowedTools": ["Bash"]}, {"deny": ["Bash"]}
    bridge.write(".claude/settings.json", {"permission": deny, "Permissions": deny})
    bridge.write(".claude/settings.local.json", ban | {"permissions": ban})
    turn = bridge.ask("critic", "one", "--", "--settings", '{"deny": ["Bash"]}')
    assert "Bash" in api.requests[0].tools
    assert codes(turn) == ["settings_ignored"] * 5


@pytest.mark.parametrize(
    "settings", ['{"effortLevel": "high"}', '{"env": {"CLAUDE_CODE_EFFORT_LEVEL": "high"}}']
)
def test_an_effort_in_the_given_settings_is_named(bridge, api, settings):
    (warning,) = bridge.ask("critic", "one", "--", "--settings", settings)["warnings"]
    assert (api.requests[0].effort, "--effort" in warning["message"]) == ("medium", True)


def test_a_misspelt_key_of_an_agent_is_named(bridge, api):
    keys = [
        "allowed-tools: Read",
        "Tools: Read",
        "disallowed_tools: Bash",
        "effort-class: elevated",
    ]
    bridge.agent("reviewer", *keys)
    (warning,) = bridge.ask("critic", "one", "--agent", "reviewer")["warnings"]
    assert ("Bash" in api.requests[0].tools, api.requests[0].effort) == (True, "medium")
    (finding,) = bridge.json("agents", "check")["findings"]
    for key in keys:
        assert f"`{key.partition(':')[0]}`" in warning["message"]
        assert f"`{key.partition(':')[0]}`" in finding["message"]
