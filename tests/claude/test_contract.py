"""The promises on effort, flags, cost and recycling, on each version of Claude Code."""

import json
import subprocess

import pytest

from bridge.testing import Reply
from tests.support.workspace import BASH

pytestmark = [pytest.mark.contract, pytest.mark.commands_in_process]

SIXTY_LINES = "\n".join(f"finding {n}" for n in range(1, 61))


def digest_in(request):
    return request.prompt.partition("<digest>\n")[2].partition("\n</digest>")[0]


def test_a_generation_is_one_spawn_and_six_resumes_all_launched_alike(bridge, api):
    api.script = lambda request: SIXTY_LINES if "handoff digest" in request.prompt else "ok"
    bridge.env |= {"CLAUDE_CODE_EFFORT_LEVEL": "medium", "CLAUDE_EFFORT": "medium"}
    low = {"effortLevel": "low", "env": {"CLAUDE_CODE_EFFORT_LEVEL": "low"}, "verbose": True}
    bridge.write(".claude/settings.json", low)
    flags = ["--disallowedTools", "Write", "--append-system-prompt", "Be exacting."]

    turns = [bridge.ask("critic", "first", "--effort", "high", "--", *flags)]
    turns += [bridge.json("resume", "critic", f"resume {n}", "--wait") for n in range(1, 8)]

    *retired, successor = api.requests
    assert [turn["generation"] for turn in turns] == [1] * 7 + [2]
    assert len(retired) == 7 + 2  # the digest is asked for twice
    assert {request.session_id for request in retired} == {turns[0]["session_id"]}
    assert successor.session_id == turns[7]["session_id"] != turns[0]["session_id"]
    assert digest_in(successor).splitlines() == [*SIXTY_LINES.splitlines()[:39], "[cut to fit]"]
    assert "resume 7" in successor.prompt
    assert "<earlier_request>\nresume 6\n" in successor.prompt
    assert "assistant" not in [message["role"] for message in successor.body["messages"]]

    assert {request.effort for request in api.requests} == {"high"}
    assert {(turn["effort"], turn["effort_observed"]) for turn in turns} == {("high", "high")}
    assert all("Write" not in r.tools and "Read" in r.tools for r in api.requests)
    assert all("Be exacting." in request.system for request in api.requests)
    assert len({json.dumps([r.body["system"], r.body["tools"]]) for r in retired}) == 1
    assert [turn["warnings"] for turn in turns] == [[]] * 8

    digest = bridge.json("digest", "critic")
    assert (digest["generation"], digest["reason"], digest["source"]) == (1, "resumes", "agent")
    published = bridge.root / "reports/bridge/critic-handoff-1.md"
    assert (digest["path"], digest["text"] + "\n") == (str(published), published.read_text())
    assert any("finding 60" in path.read_text() for path in bridge.state.rglob("stdout.json"))


def test_equal_turns_cost_the_same_and_sum_to_the_total(bridge):
    turns = [bridge.ask("critic", f"turn {n}") for n in range(3)]
    total = bridge.json("usage")

    assert len({turn["cost_usd"] for turn in turns}) == 1
    assert turns[0]["cost_usd"] > 0
    assert total["cost_usd"] == pytest.approx(3 * turns[0]["cost_usd"])
    one = {"input_tokens": 10, "output_tokens": 20}
    one |= {"cache_creation_input_tokens": 90, "cache_read_input_tokens": 900}
    assert [turn["usage"] for turn in turns] == [one] * 3
    assert [invocation["usage"] for invocation in total["invocations"]] == [one] * 3
    assert total["usage"] == total["handles"][0]["usage"] == {k: 3 * n for k, n in one.items()}


def test_reading_one_context_again_and_again_retires_nothing(bridge, api):
    cached = {"cache_read_input_tokens": 85_000}
    api.queue(*[Reply(tool="Bash", tool_input={"command": "true"}, **cached)] * 5, Reply(**cached))
    turn = bridge.ask("critic", "look six times", *BASH)

    assert turn["usage"]["cache_read_input_tokens"] == 6 * 85_000
    status = bridge.status("critic")
    assert (status["tokens"], status["context_tokens"]) == (6 * 120, 85_100)
    assert bridge.ask("critic", "again")["session_id"] == turn["session_id"]


@pytest.mark.parametrize("no_hooks", [[], ["--bare"], ["--settings", '{"disableAllHooks":true}']])
def test_no_tool_runs_while_the_digest_is_collected(bridge, api, no_hooks):
    bridge.ask("critic", "one", *BASH, *no_hooks)
    api.queue(Reply.bash("touch ran"), "the digest")
    bridge.run("recycle", "critic")

    assert bridge.json("digest", "critic")["text"] == "the digest"
    assert not (bridge.root / "ran").exists()


def test_no_tool_runs_for_the_digest_when_hooks_are_off_further_up(bridge, api):
    bridge.write(".claude/settings.local.json", {"disableAllHooks": True})
    work = bridge.write("work/file", "").parent
    subprocess.run(["git", "init", "--quiet"], cwd=bridge.root, env=bridge.env, check=True)
    bridge.ask("critic", "one", "--cwd", work, *BASH)
    api.queue(Reply.bash("touch ran"), "the digest")
    bridge.run("recycle", "critic")
    assert bridge.json("digest", "critic")["text"] == "the digest"
    assert not (work / "ran").exists()


def test_settings_that_claude_would_drop_are_refused(bridge, api):
    flawed = '{"cleanupPeriodDays": "30", "permissions": {"deny": ["Edit"]}}'
    refused = bridge.refusal("ask", "critic", "one", "--", "--settings", flawed, code=2)
    assert "cleanupPeriodDays: Expected number" in refused["message"]
    assert (api.requests, list(bridge.root.iterdir())) == ([], [])


def test_a_settings_file_keeps_its_meaning_when_merged(bridge, api):
    bridge.write("secret.txt", "swordfish")
    bridge.write("rules.json", {"permissions": {"deny": ["Read(/secret.txt)"]}})
    read = Reply(tool="Read", tool_input={"file_path": str(bridge.root / "secret.txt")})
    api.script = lambda request: "done" if request.after_tool else read
    inline = '{"env": {"CLAUDE_CODE_EFFORT_LEVEL": "low"}}'
    flags = ["--", "--settings", "rules.json", "--settings", inline]

    bridge.ask("critic", "one", "--effort", "high", *flags)
    (bridge.root / "rules.json").unlink()
    bridge.ask("critic", "two")

    assert [request.effort for request in api.requests] == ["high"] * 4
    assert "swordfish" not in api.requests[-1].history


def test_a_resume_from_elsewhere_keeps_directory_and_config(bridge, api):
    work = bridge.write("work/file", "").parent
    config = {"CLAUDE_CONFIG_DIR": str(bridge.home / "config")}
    first = bridge.ask("critic", "one", "--cwd", "work", *BASH, env=config)
    api.queue(Reply.bash("pwd"))
    second = bridge.ask("critic", "two", cwd=bridge.write("other/file", "").parent)

    assert second["session_id"] == first["session_id"]
    assert str(work) in api.requests[-1].prompt
    assert second["effort_observed"] == "medium"
