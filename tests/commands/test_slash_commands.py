"""A prompt that starts with `/`."""

import pytest

from bridge.testing import Reply
from tests.support.workspace import codes

pytestmark = pytest.mark.commands_in_process
SKILL = "---\nname: audit\ndescription: Audits.\n---\nAudit <$ARGUMENTS> for leaks.\n"


@pytest.mark.contract
def test_a_skill_or_a_custom_command_runs_and_claudes_own_stay_text(bridge, api):
    bridge.write(".claude/skills/audit/SKILL.md", SKILL)
    bridge.write(".claude/commands/tidy.md", "Tidy <$ARGUMENTS> up.\n")
    prompts = {
        "/clear": "/clear",
        "/audit src": "Audit <src> for leaks.",
        "/tidy docs": "Tidy <docs> up.",
    }
    for prompt, sent in prompts.items():
        turn = bridge.ask("worker", prompt)
        assert sent in api.requests[-1].prompt
        assert (turn["result"], codes(turn)) == ("ok", [])
    assert len({request.session_id for request in api.requests}) == 1


@pytest.mark.contract
def test_a_successor_gets_both_the_skill_and_its_handoff(bridge, api):
    bridge.write(".claude/skills/audit/SKILL.md", SKILL)
    bridge.write("private.txt", "<private>")
    api.queue(
        "<start>" + "long line\n" * 800 + "<end>",
        "word " * 600 + "what I learned from @private.txt today",
    )
    bridge.ask("worker", "/etc/hosts is wrong")
    bridge.run("recycle", "worker")
    bridge.run("digest", "worker")
    task = {"description": "Look", "prompt": "<delegated>", "run_in_background": False}
    api.queue(Reply(tool="Agent", tool_input=task))
    bridge.ask("worker", "/audit src")
    assert "<delegated>" in api.requests[-2].prompt
    assert "what I learned" not in api.requests[-2].history
    assert "/etc/hosts is wrong" in api.requests[0].prompt
    assert "Audit <src> for leaks." in api.requests[-3].prompt
    assert "part 2 of 2" in api.requests[-1].history
    bridge.ask("worker", "go on")
    for request in api.requests[-2:]:
        for text in ("/etc/hosts is wrong", "<start>", "<end>", "what I learned"):
            assert request.history.count(text) == 1
        assert "<private>" not in request.history


@pytest.mark.contract
def test_a_forked_skill_is_done_if_its_subagent_answers_and_loses_no_handoff(bridge, api):
    bridge.write(".claude/skills/audit/SKILL.md", SKILL.replace("\n---", "\ncontext: fork\n---"))
    bridge.ask("worker", "Never edit the tests.")
    bridge.run("recycle", "worker")
    bridge.run("digest", "worker")
    api.queue("No leaks.")
    assert bridge.ask("worker", "/audit src")["result"] == "No leaks."
    assert "Never edit the tests." in api.requests[-1].history
    bridge.ask("worker", "go on")
    assert all(text in api.requests[-1].history for text in ("Never edit the", "No leaks."))
    api.queue(Reply(status=403))
    assert bridge.ask("worker", "/audit docs", code=1)["state"] == "failed"
