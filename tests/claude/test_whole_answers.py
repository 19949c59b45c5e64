"""`done` means that the model finished, and that the answer is whole."""

import json

import pytest

from bridge.testing import Reply
from tests.support.scripted_model import Printed
from tests.support.workspace import BASH, codes, hook

pytestmark = pytest.mark.commands_in_process

ONCE = "test -e once && exit 0; touch once; "


def with_hook(bridge, event, command):
    bridge.write(".claude/settings.json", hook(event, command))


@pytest.mark.contract
def test_a_turn_that_a_hook_halted_has_failed(bridge, api):
    with_hook(bridge, "PostToolUse", """echo '{"continue": false, "stopReason": "frozen"}'""")
    api.queue(Reply.bash("true"))
    error = bridge.ask("critic", "review", *BASH, code=1)["error"]
    assert (error["code"], error["message"]) == ("halted", "a hook halted the turn: frozen")


def test_a_halted_turn_that_a_background_task_wakes_has_still_failed(bridge, api):
    with_hook(bridge, "PostToolUse", """touch go; echo '{"continue": false}'""")
    api.queue(Reply.bash("until test -e go; do sleep 0.05; done", run_in_background=True))
    assert bridge.ask("critic", "review", *BASH, code=1)["error"]["code"] == "halted"


def test_a_deferred_tool_call_is_no_answer(bridge, api):
    decision = {"hookEventName": "PreToolUse", "permissionDecision": "defer"}
    with_hook(bridge, "PreToolUse", f"echo '{json.dumps({'hookSpecificOutput': decision})}'")
    api.queue(Reply.bash("true"))
    assert bridge.ask("critic", "review", *BASH, code=1)["error"]["code"] == "halted"


@pytest.mark.contract
def test_a_reply_cut_at_the_output_limit_is_joined_to_its_rest_in_a_digest_too(bridge, api):
    api.queue(*[Reply("one, tw", stop_reason="max_tokens"), "o, three"] * 2)
    assert bridge.ask("critic", "count", "--max-resumes", "0")["result"] == "one, two, three"
    assert bridge.json("digest", "critic")["text"] == "one, two, three"


@pytest.mark.contract
def test_a_stop_hooks_small_talk_follows_the_answer(bridge, api):
    with_hook(bridge, "Stop", ONCE + """echo '{"decision": "block", "reason": "save notes"}'""")
    api.queue("Two findings.", Reply.bash("true"), "Notes saved.")
    turn = bridge.ask("critic", "review", *BASH)
    assert turn["result"] == "Two findings.\n\nNotes saved."
    assert [ONCE in one["message"] for one in turn["warnings"] if one["code"] == "stop_hook"] == [
        True
    ]


@pytest.mark.parametrize(
    ("command", "answer"),
    [
        ("echo no >&2; exit 2", "\n\n".join(["first", *["ok"] * 8])),
        ("""echo '{"continue": false, "stopReason": "enough"}'""", "first"),
        (
            ONCE
            + """echo '{"hookSpecificOutput":{"hookEventName":"Stop","additionalContext":"x"}}'""",
            "first\n\nok",
        ),
    ],
    ids=["always blocks", "halts", "adds context"],
)
def test_no_stop_hook_costs_the_answer(bridge, api, command, answer):
    with_hook(bridge, "Stop", command)
    api.queue("first")
    turn = bridge.ask("critic", "review")
    assert (turn["result"], codes(turn)) == (answer, ["stop_hook"])


@pytest.mark.parametrize("reply", ["prose", Reply(tool="StructuredOutput", tool_input={"b": 1})])
def test_an_answer_outside_its_schema_is_none(bridge, api, reply):
    api.script = lambda request: reply
    schema = ("--", "--json-schema", '{"type": "object", "required": ["a"]}')
    assert (
        bridge.ask("critic", "review", *schema, code=1)["error"]["code"] == "no_structured_output"
    )


@pytest.mark.contract
def test_a_final_reply_that_breaks_the_budget_is_still_the_answer(bridge, api):
    api.queue(Reply("the answer", output_tokens=6000))
    turn = bridge.ask("critic", "review", "--max-cost", "0.10")
    assert (turn["result"], "over_budget" in codes(turn)) == ("the answer", True)
    assert turn["cost_usd"] > 0.10
    assert bridge.status("critic")["tokens"] == 6100


def test_an_answer_sent_through_a_tool_is_kept(bridge, api):
    api.queue(
        Reply(tool="SendUserMessage", tool_input={"message": "Found it.", "status": "normal"})
    )
    assert bridge.ask("critic", "review", "--", "--brief")["result"].startswith("Found it.")


def test_on_the_oldest_version_a_background_task_is_accounted_for(bridge, api, oldest_claude):
    bridge.env["PHANES_BRIDGE_CLAUDE"] = str(oldest_claude)
    api.queue(Reply.bash("sleep 600", run_in_background=True), "first")
    turn = bridge.ask("critic", "review", *BASH)
    assert (turn["result"], codes(turn)) == ("first", ["background_killed"])
    assert "sleep 600" in turn["warnings"][0]["message"]


def test_an_mcp_server_that_the_caller_did_not_name_only_warns(bridge):
    bridge.write("../h/.claude.json", {"mcpServers": {"tickets": {"command": "false"}}})
    (warning,) = bridge.ask("critic", "review")["warnings"]
    assert (warning["code"], "tickets" in warning["message"]) == ("mcp_failed", True)


def test_the_line_says_when_no_effort_applied(bridge):
    line = bridge.run("ask", "scout", "look", "--effort", "high", "--model", "claude-haiku-4-5")
    assert ", no effort applied, " in line.stderr


@pytest.mark.parametrize("stop_reason", ["pause_turn", "novel"])
def test_a_reply_that_ends_in_an_unknown_way_is_no_answer_and_no_digest(bridge, api, stop_reason):
    api.script = lambda request: Reply("half", stop_reason=stop_reason)
    error = bridge.ask("critic", "review", "--max-resumes", "0", code=1)["error"]
    assert (error["code"], stop_reason in error["message"]) == ("claude_error", True)
    assert bridge.json("digest", "critic")["source"] == "ledger"


@pytest.mark.parametrize("key", ["terminal_reason", "subtype", "api_error"])
def test_an_ending_that_a_later_release_invents_is_not_done(project, model, key):
    model.queue(Printed(**{key: "novel"}))
    assert project.ask("critic", "review", code=1)["error"]["code"] == "claude_error"


def test_a_notice_on_stderr_warns_once_and_keeps_its_opening(project, model):
    model.script = lambda request: Printed(stderr=f"Notice: {'word ' * 300}\n{request.prompt[-3:]}")
    first, again, other = (project.ask("critic", prompt) for prompt in ("one", "one", "two"))
    assert first["warnings"][0]["message"].startswith("claude said: Notice: word")
    assert (again["warnings"], other["warnings"][0]["message"]) == ([], "claude said: two")
