import pytest

from bridge.testing import Reply
from tests.support.workspace import BASH, until

pytestmark = pytest.mark.commands_in_process

REREAD = "read them again rather than recall them"


def test_the_answer_comes_before_the_digest_and_the_successor_waits_for_it(project, model, gate):
    model.queue("answer", Reply("what I learned", hold=gate))
    done = project.run("ask", "critic", "one", "--max-resumes", "0")
    assert done.stdout == "answer\n"
    assert done.stderr.endswith("recycling (resumes)\n")
    assert project.status("critic")["state"] == "recycling"
    assert project.refusal("digest", "critic", "--wait-for", "0", code=3)["code"] == "still_running"

    project.run("resume", "critic", "two")
    gate.set()
    assert project.wait("critic")[0]["generation"] == 2
    assert "what I learned" in model.requests[2].prompt


def test_resumed_and_successor_prompts_open_with_the_reread_line(project, model):
    project.ask("critic", "one")
    project.ask("critic", "two")
    project.run("recycle", "critic")
    project.ask("critic", "three")
    project.ask("critic", "four")

    one, two, _, three, four = (request.prompt for request in model.requests)
    assert REREAD not in one
    assert all(REREAD in prompt for prompt in (two, three, four))
    assert three.index(REREAD) < three.index("<digest>")
    assert "<digest>" not in four


def test_a_shorter_second_digest_is_kept_whole(project, model):
    model.queue("answer", "x" * 8001, "short")
    project.ask("critic", "one")
    assert "generation 1 retires" in project.run("recycle", "critic").stderr
    assert project.run("digest", "critic").stdout == "short\n"
    assert "generation 1 has retired already" in project.run("recycle", "critic").stderr


def test_recycling_a_busy_handle_waits_for_its_turn(project, model, gate):
    model.queue(Reply(hold=gate))
    project.run("spawn", "critic", "one")
    project.run("resume", "critic", "two")
    project.run("recycle", "critic")
    gate.set()
    assert [(t["state"], t["generation"]) for t in project.wait()] == [("done", 1), ("done", 2)]
    assert project.json("digest", "critic", "--generation", "1")["reason"] == "manual"


def test_a_large_context_retires_a_generation(project, model):
    model.queue(Reply(cache_read_input_tokens=400_000))
    assert project.ask("critic", "one")["retired"] == "context"


def test_a_compacted_generation_retires(bridge, api):
    bridge.ask("critic", "one", *BASH)
    full = Reply(tool="Bash", tool_input={"command": "true"}, cache_read_input_tokens=980_000)
    api.queue(full, "<summary>so far</summary>")
    assert bridge.ask("critic", "two")["retired"] == "compacted"


def test_cache_reads_count_when_the_setting_says_so(project):
    project.write(".phanes/bridge.toml", "count_cache_reads = true\nmax_tokens = 2000\n")
    assert [project.ask("critic", p)["retired"] for p in ("one", "two")] == [None, "tokens"]


def test_a_subagent_is_paid_for_but_does_not_wear_the_generation(bridge, api):
    call = {"description": "look", "prompt": "look", "run_in_background": False}
    api.queue(Reply(tool="Agent", tool_input=call), Reply(output_tokens=5000), "done")
    turn = bridge.ask("critic", "one")
    assert (turn["usage"]["output_tokens"], turn["tokens"]) == (5040, 240)


def test_the_digest_rides_until_a_prompt_reaches_the_model(project, model):
    model.queue("answer", "what I learned", Reply(status=401))
    project.ask("critic", "one")
    project.run("recycle", "critic")
    failed = project.ask("critic", "two", code=1)
    done = project.ask("critic", "three")

    assert "what I learned" in model.requests[-1].prompt
    assert done["generation"] == failed["generation"] == 2
    assert done["session_id"] != failed["session_id"]


def test_close_stops_a_digest_that_is_being_written(project, model, gate):
    model.queue("answer", Reply(hold=gate))
    project.ask("critic", "one", "--max-resumes", "0")
    until(lambda: len(model.requests) == 2)
    project.run("close", "critic")

    assert project.status("critic")["state"] == "closed"
    assert project.refusal("digest", "critic", code=2)["code"] == "no_digest"
    project.rest()


def test_digest_waits_for_a_recycle_that_waits_for_a_turn(project, model, gate):
    model.queue(Reply(hold=gate), "the digest")
    project.run("spawn", "critic", "one")
    project.run("recycle", "critic")
    assert project.refusal("digest", "critic", "--wait-for", "0", code=3)["code"] == "still_running"
    gate.set()
    assert project.json("digest", "critic")["text"] == "the digest"

    project.run("close", "critic")
    project.ask("critic", "afresh")
    assert project.refusal("digest", "critic", code=2)["code"] == "no_digest"
    assert project.json("digest", "critic", "--generation", "1")["text"] == "the digest"


def test_the_digest_is_not_held_to_the_turns_schema(bridge, api):
    api.queue(Reply(tool="StructuredOutput"))
    bridge.ask("critic", "one", "--", "--json-schema", '{"type": "object"}')
    bridge.run("recycle", "critic")
    assert bridge.json("digest", "critic")["source"] == "agent"
    assert ["StructuredOutput" in api.requests[at].tools for at in (0, -1)] == [True, False]


def test_a_generation_retires_only_past_the_token_limit(bridge, api):
    look = Reply(tool="Bash", tool_input={"command": "true"}, input_tokens=100_000 - 110)
    api.queue(look, look, look, Reply(input_tokens=100_000 - 110))
    api.queue(Reply(input_tokens=0, cache_creation_input_tokens=0, output_tokens=1))
    turns = [bridge.ask("critic", prompt, *BASH) for prompt in ("one", "two", "three")]
    assert [(turn["generation"], turn["tokens"]) for turn in turns] == [
        (1, 400_000),
        (1, 400_001),
        (2, 120),
    ]
