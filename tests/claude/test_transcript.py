"""Reading a transcript: its answer, its tokens and its last step."""

import json
import os
from datetime import UTC, datetime

import pytest
from hypothesis import given
from hypothesis import strategies as st

from bridge.claude.outcome import ending
from bridge.claude.outcome.answer import AnswerTracker, whole_answer
from bridge.claude.outcome.result import parse_result
from bridge.claude.transcript import jsonlines
from bridge.claude.transcript.last_step import read_last_step
from bridge.claude.transcript.timeline import timeline_events
from bridge.claude.transcript.token_usage import entries_in, last_cost_state
from bridge.diagnosis.activity import describe
from bridge.util.formatting import iso_utc
from bridge.util.text import is_encodable
from tests.support.strategies import spoiled
from tests.support.transcripts import count_usage
from tests.support.workspace import SAMPLES

NOW = datetime(2026, 3, 10, 9, tzinfo=UTC).timestamp()
SUCCESS = (SAMPLES / "results/success.json").read_bytes().strip()


def assistant(message="m", stop="end_turn", output=20, content=None):
    content = [content or {"type": "text", "text": "hi"}]
    usage = {"input_tokens": 10, "output_tokens": output}
    body = {"id": message, "model": "x", "content": content, "usage": usage, "stop_reason": stop}
    return {"type": "assistant", "timestamp": iso_utc(NOW), "effort": "high", "message": body}


def call(name):
    use = {"type": "tool_use", "id": name, "name": name, "input": {"command": "c"}}
    return assistant(stop="tool_use", content=use)


def returned(name):
    block = {"type": "tool_result", "tool_use_id": name, "is_error": True, "content": "no"}
    return {"type": "user", "timestamp": iso_utc(NOW), "message": {"content": [block]}}


REQUEST = {"type": "api-request", "querySource": "sdk", "params": {"model": "x"}}
ERROR = {"type": "system", "subtype": "api_error", "error": {"status": 429}, "retryAttempt": 1}
COST = {"type": "cost-state", "totalCostUSD": 1.0, "modelUsage": {"x": {"inputTokens": 1}}}
ENTRIES = [
    assistant(),
    call("A"),
    returned("A"),
    REQUEST,
    ERROR | {"timestamp": iso_utc(NOW)},
    COST,
]


@pytest.fixture(scope="module")
def saved(tmp_path_factory):
    path = tmp_path_factory.mktemp("transcript") / "session.jsonl"

    def save(*lines):
        encoded = (x if isinstance(x, bytes) else json.dumps(x).encode() for x in lines)
        path.write_bytes(b"\n".join(encoded) + b"\n")
        return str(path)

    return save


@given(st.lists(st.binary() | st.sampled_from(ENTRIES) | st.sampled_from(ENTRIES).flatmap(spoiled)))
def test_any_transcript_is_read(saved, lines):
    path = saved(*lines)
    assert min(count_usage(path).usage) >= 0
    assert last_cost_state(path, 0, os.path.getsize(path)) == count_usage(path).cost_state
    step = read_last_step(path, 0, 0)
    assert step is None or describe(step, NOW).encode()
    tracker = AnswerTracker()
    for entry in entries_in(path, 0, None, 0):
        tracker.read(entry)
        assert all(is_encodable(text) for _, text in timeline_events(entry))
    assert all(map(is_encodable, tracker.answers))


@given(st.lists(st.binary(max_size=40).map(lambda line: line.replace(b"\n", b"") or b"x")))
def test_backward_is_forward_reversed(saved, lines):
    with pytest.MonkeyPatch.context() as patch:
        patch.setattr(jsonlines, "_BLOCK_BYTES", 7)
        path, size = saved(*lines), sum(len(line) + 1 for line in lines)
        assert list(jsonlines.backward(path, 0, size)) == lines[::-1]
        assert [line[:-1] for line, _ in jsonlines.forward(path, 0, size)] == lines


CITED = 'Use <cc-memory filenames="a.md">make</cc-memory>.'


@pytest.mark.parametrize(
    ("replies", "printed", "answer"),
    [
        ({"one, two, th": "max_tokens", "ree": "stop_sequence"}, "ree", "one, two, three"),
        ({"one, tw": "max_tokens", "o": "tool_use", "ok": "end_turn"}, "ok", "one, two\n\nok"),
        ({"one, tw": "max_tokens"}, "o, three, four", "one, two, three, four"),
        ({"No.": "end_turn"}, "Notes saved.", "No.\n\nNotes saved."),
        ({"Two findings.": "end_turn", "ok": None}, "ok", "Two findings.\n\nok"),
        ({CITED: "end_turn"}, "Use make.", "Use make."),
        ({"I will look.": "tool_use"}, "", ""),
    ],
)
def test_an_answer_has_each_of_its_parts_once(replies, printed, answer):
    tracker = AnswerTracker()
    for text, stop in replies.items():
        tracker.read(assistant(text, stop, content={"type": "text", "text": text}))
    assert whole_answer(parse_result(SUCCESS)._replace(result=printed), tracker) == answer


def test_a_reply_whose_stream_broke_is_no_answer_until_its_rest_has_come():
    tracker, result = AnswerTracker(), parse_result(SUCCESS)
    tracker.read(assistant("a", stop=None))
    assert (
        ending.fault_of(result._replace(stop_reason=""), "", False, NOW, tracker).code
        == "api_error"
    )

    note = {"content": "Your response above was cut off mid-stream. Resume directly."}
    tracker.read(assistant("a", content={"type": "text", "text": "s bo"}))
    tracker.read({"type": "user", "isMeta": True, "message": note})
    tracker.read(assistant("b", content={"type": "text", "text": "ok"}))
    assert ending.fault_of(result, "", False, NOW, tracker) is None
    assert whole_answer(result, tracker) == "his book"


def test_a_message_is_counted_once_and_a_broken_line_is_passed_over(saved):
    path = saved(assistant("a", output=1), b'{"type": "assi', assistant("a"), assistant("b"))
    assert count_usage(path).usage.output_tokens == 40


@pytest.mark.parametrize(
    ("entries", "activity", "tool"),
    [
        ([REQUEST, call("A"), call("B"), returned("B")], "running_tool", "A"),
        ([REQUEST, call("A"), returned("A")], "waiting_on_model", ""),
        ([call("A"), REQUEST | {"querySource": "web_fetch"}], "running_tool", "A"),
        ([call("A"), ERROR, REQUEST], "waiting_on_model", ""),
        ([REQUEST, ERROR, {"type": "last-prompt"}], "retrying_api", ""),
        ([REQUEST, assistant(stop=None)], "waiting_on_model", ""),
        ([REQUEST, assistant(), {"type": "mode"}], "waiting_on_background_task", ""),
    ],
)
def test_the_last_entry_that_matters(saved, entries, activity, tool):
    step = read_last_step(saved(*entries), 0, 0)
    assert (step.activity, step.tool) == (activity, tool)


def test_only_the_tail_is_read_and_nothing_is_guessed(saved):
    assert read_last_step(saved(call("A"), *[{"type": "novel"}] * 1000), 0, 0) is None
    assert read_last_step(saved(call("A"), b"x" * (jsonlines.MAX_LINE_BYTES + 10**6)), 0, 0) is None
