"""A conversation goes on across recycles, on the real `claude`."""

import json

import pytest

from bridge import Bridge
from bridge.testing import Reply
from tests.support.workspace import codes, until

pytestmark = pytest.mark.commands_in_process
RULE, MESSAGE = "Never edit the tests.", "Use tabs, please."
FINDINGS = "\n".join(f"Open: src/auth.py:{line}" for line in range(1, 21))


def is_for_a_digest(request):
    return "This session is being retired" in request.prompt


def prefix(request, messages):
    """The start of a request as the prompt cache sees it."""

    def as_blocks(message):
        content = message["content"]
        blocks = [{"type": "text", "text": content}] if isinstance(content, str) else content
        return message["role"], [{**block, "cache_control": None} for block in blocks]

    body = request.body
    return (
        body["model"],
        body["system"],
        body["tools"],
        [*map(as_blocks, body["messages"][:messages])],
    )


def test_thirty_turns_and_four_recycles_lose_nothing_that_the_caller_said(bridge, api, gate):
    turn = 1

    def script(request):
        if is_for_a_digest(request):
            return Reply("No.", status=403) if turn in (17, 18) else FINDINGS
        answer = f"<answer {turn}>{'detail ' * 2000}<end {turn}>"
        return Reply(answer, output_tokens=100_000 if turn == 10 else 20)

    api.script = script
    api.queue(Reply(tool="Bash", tool_input={"command": "true"}, hold=gate))
    client = Bridge(bridge.root, env=bridge.env)
    client.spawn("builder", f"{'Background. ' * 2000}{RULE}", allow=["Bash"], max_tokens=100_000)
    until(lambda: api.requests)
    client.tell("builder", MESSAGE)
    gate.set()
    turns = client.wait("builder")
    while turn < 30:
        turn += 1
        turns.append(client.ask("builder", f"<step {turn}>{'more ' * 600}").check())

    successors = [one for one in turns if one.recycled]
    assert [(one.turn, one.recycled, [w.code for w in one.warnings]) for one in successors] == [
        (8, "resumes", []),
        (11, "tokens", []),
        (18, "resumes", ["digest_from_ledger"]),
        (25, "resumes", []),
    ]
    for one in successors:
        sent = next(r.prompt for r in api.requests if r.session_id == one.session_id)
        handoff = sent[sent.index("Files may have changed") : sent.index(f"<step {one.turn}>")]
        last = one.turn - 1
        for part in (RULE, MESSAGE, f"<step {last}>", f"<answer {last}>", f"<end {last}>"):
            assert part in handoff
        assert (FINDINGS in handoff) or one.warnings
        assert len(handoff.encode()) < 40_000
    for before, request in zip(api.requests, api.requests[1:], strict=False):
        if is_for_a_digest(request) and not is_for_a_digest(before):
            shared = len(before.body["messages"])
            assert prefix(request, shared) == prefix(before, shared)


@pytest.mark.contract
def test_a_handle_keeps_its_model_and_the_digest_that_came_before_a_tool(bridge, api):
    blocked = Reply(FINDINGS, beside=[Reply.bash("touch ran")])
    api.queue("ok", blocked, "The digest is above.")
    bridge.ask("critic", "one", env={"ANTHROPIC_MODEL": "claude-sonnet-4-6"})
    bridge.env["ANTHROPIC_MODEL"] = "claude-opus-4-6"
    bridge.run("recycle", "critic")
    assert bridge.ask("critic", "two")["generation"] == 2

    assert {request.model for request in api.requests} == {"claude-sonnet-4-6"}
    assert json.dumps(api.requests[0].body["system"]) == json.dumps(api.requests[1].body["system"])
    assert f"<digest>\n{FINDINGS}\n</digest>" in api.requests[-1].prompt


@pytest.mark.contract
@pytest.mark.parametrize("call", [["lead"], ["fork", "--from", "lead"]], ids=["resume", "fork"])
def test_a_session_whose_transcript_is_gone_goes_on_from_the_handoff(bridge, api, call):
    api.queue("1. regex 2. by hand")
    bridge.transcript(bridge.ask("lead", RULE)["session_id"]).unlink()
    turn = bridge.ask(call[0], "Go with option 2", *call[1:])

    assert (turn["recycled"], codes(turn)) == ("lost", ["digest_from_ledger"])
    assert RULE in api.requests[-1].prompt
    assert "<last_answer>\n1. regex 2. by hand\n" in api.requests[-1].prompt


@pytest.mark.contract
def test_a_gateways_own_words_for_a_full_context_start_a_successor(bridge, api):
    full = "Prompt too long: 32799 tokens exceeds max context window of 32768 tokens"
    first = bridge.ask("critic", RULE)["session_id"]
    api.script = lambda request: Reply(full, status=400) if request.session_id == first else "ok"
    assert bridge.ask("critic", "two")["recycled"] == "lost"
    assert RULE in api.requests[-1].prompt


@pytest.mark.contract
def test_a_fork_keeps_its_sources_model_unless_its_own_agent_names_one(bridge, api):
    sonnet, opus = "claude-sonnet-4-6", "claude-opus-4-6"
    bridge.agent("critic", f"model: {opus}")
    bridge.agent("plain")
    bridge.ask("lead", "one", env={"ANTHROPIC_MODEL": sonnet})
    bridge.ask("a", "two", "--from", "lead", "--agent", "plain")
    bridge.ask("b", "two", "--from", "lead", "--agent", "critic")
    assert [request.model for request in api.requests] == [sonnet, sonnet, opus]
