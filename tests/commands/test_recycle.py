from bridge.testing import Reply
from tests.support.workspace import BASH, until

REREAD = "read them again rather than recall them"


def test_the_answer_comes_before_the_digest_and_the_successor_waits_for_it(bridge, api, gate):
    api.queue("answer", Reply("what I learned", hold=gate))
    done = bridge.run("ask", "critic", "one", "--max-resumes", "0")
    assert done.stdout == "answer\n"
    assert done.stderr.endswith("recycling (resumes)\n")
    assert bridge.status("critic")["state"] == "recycling"
    assert bridge.refusal("digest", "critic", "--wait-for", "0", code=3)["code"] == "still_running"

    bridge.run("resume", "critic", "two")
    gate.set()
    assert bridge.wait("critic")[0]["generation"] == 2
    assert "what I learned" in api.requests[2].prompt


def test_resumed_and_successor_prompts_open_with_the_reread_line(bridge, api):
    bridge.ask("critic", "one")
    bridge.ask("critic", "two")
    bridge.run("recycle", "critic")
    bridge.ask("critic", "three")
    bridge.ask("critic", "four")

    one, two, _, three, four = (request.prompt for request in api.requests)
    assert REREAD not in one
    assert all(REREAD in prompt for prompt in (two, three, four))
    assert three.index(REREAD) < three.index("<digest>")
    assert "<digest>" not in four


def test_a_shorter_second_digest_is_kept_whole(bridge, api):
    api.queue("answer", "x" * 8001, "short")
    bridge.ask("critic", "one")
    bridge.run("recycle", "critic")
    assert bridge.run("digest", "critic").stdout == "short\n"


def test_recycling_a_busy_handle_waits_for_its_turn(bridge, api, gate):
    api.queue(Reply(hold=gate))
    bridge.run("spawn", "critic", "one")
    bridge.run("resume", "critic", "two")
    bridge.run("recycle", "critic")
    gate.set()
    assert [(t["state"], t["generation"]) for t in bridge.wait()] == [("done", 1), ("done", 2)]
    assert bridge.json("digest", "critic", "--generation", "1")["reason"] == "manual"


def test_a_large_context_retires_a_generation(bridge, api):
    api.queue(Reply(cache_read_input_tokens=400_000))
    assert bridge.ask("critic", "one")["retired"] == "context"


def test_a_compacted_generation_retires(bridge, api):
    bridge.ask("critic", "one", *BASH)
    full = Reply(tool="Bash", tool_input={"command": "true"}, cache_read_input_tokens=980_000)
    api.queue(full, "<summary>so far</summary>")
    assert bridge.ask("critic", "two")["retired"] == "compacted"


def test_cache_reads_count_when_the_setting_says_so(bridge):
    bridge.write(".phanes/bridge.toml", "count_cache_reads = true\nmax_tokens = 2000\n")
    assert [bridge.ask("critic", p)["retired"] for p in ("one", "two")] == [None, "tokens"]


def test_a_subagent_is_paid_for_but_does_not_wear_the_generation(bridge, api):
    call = {"description": "look", "prompt": "look", "run_in_background": False}
    api.queue(Reply(tool="Agent", tool_input=call), Reply(output_tokens=5000), "done")
    turn = bridge.ask("critic", "one")
    assert (turn["usage"]["output_tokens"], turn["tokens"]) == (5040, 240)


def test_the_digest_rides_until_a_prompt_reaches_the_model(bridge, api):
    api.queue("answer", "what I learned", Reply(status=401))
    bridge.ask("critic", "one")
    bridge.run("recycle", "critic")
    failed = bridge.ask("critic", "two", code=1)
    done = bridge.ask("critic", "three")

    assert "what I learned" in api.requests[-1].prompt
    assert done["generation"] == failed["generation"] == 2
    assert done["session_id"] != failed["session_id"]


def test_a_failed_digest_request_gives_a_digest_from_the_ledger(bridge, api):
    api.queue("the bug is in auth.py:12", Reply(status=500))
    bridge.ask("critic", "find the bug")
    bridge.run("recycle", "critic")
    bridge.ask("critic", "two")

    assert bridge.json("digest", "critic")["source"] == "ledger"
    assert "auth.py:12" in api.requests[-1].prompt


def test_close_stops_a_digest_that_is_being_written(bridge, api, gate):
    api.queue("answer", Reply(hold=gate))
    bridge.ask("critic", "one", "--max-resumes", "0")
    until(lambda: len(api.requests) == 2)
    bridge.run("close", "critic")

    assert bridge.status("critic")["state"] == "closed"
    assert bridge.refusal("digest", "critic", code=2)["code"] == "no_digest"
    bridge.rest()


def test_digest_waits_for_a_recycle_that_waits_for_a_turn(bridge, api, gate):
    api.queue(Reply(hold=gate), "the digest")
    bridge.run("spawn", "critic", "one")
    bridge.run("recycle", "critic")
    assert bridge.refusal("digest", "critic", "--wait-for", "0", code=3)["code"] == "still_running"
    gate.set()
    assert bridge.json("digest", "critic")["text"] == "the digest"

    bridge.run("close", "critic")
    bridge.ask("critic", "afresh")
    assert bridge.refusal("digest", "critic", code=2)["code"] == "no_digest"
    assert bridge.json("digest", "critic", "--generation", "1")["text"] == "the digest"


def test_the_digest_is_not_held_to_the_turns_schema(bridge, api):
    api.queue(Reply(tool="StructuredOutput"))
    bridge.ask("critic", "one", "--", "--json-schema", '{"type": "object"}')
    bridge.run("recycle", "critic")
    assert bridge.json("digest", "critic")["source"] == "agent"
    assert ["StructuredOutput" in api.requests[at].tools for at in (0, -1)] == [True, False]
