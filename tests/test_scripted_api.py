"""A rehearsal with `bridge.testing` never reaches another API."""

import pytest

from bridge.testing import ScriptedAPI, sandbox_env


@pytest.mark.contract
@pytest.mark.commands_in_process
def test_the_api_in_a_projects_settings_is_not_used(bridge, api, claude):
    bridge.env = sandbox_env(api, bridge.home, claude)
    with ScriptedAPI() as billed:
        named = {"ANTHROPIC_BASE_URL": billed.url, "ANTHROPIC_API_KEY": "sk-the-projects-own"}
        bridge.write(".claude/settings.json", {"env": named})
        bridge.ask("a", "go")
        assert (len(api.requests), len(billed.requests)) == (1, 0)
