"""Finding the result in what `claude` printed."""

import json
from datetime import UTC, datetime

import pytest
from hypothesis import given
from hypothesis import strategies as st

from bridge.claude.outcome import ending
from bridge.claude.outcome.answer import AnswerTracker
from bridge.claude.outcome.denials import denials_of
from bridge.claude.outcome.result import parse_result
from bridge.claude.outcome.warnings import warnings_of
from tests.support.strategies import spoiled
from tests.support.workspace import SAMPLES

NOW = datetime(2026, 3, 10, 9, tzinfo=UTC).timestamp()
SUCCESS = (SAMPLES / "results/success.json").read_bytes().strip()
RESULTS = [json.loads(path.read_text()) for path in sorted((SAMPLES / "results").iterdir())]


@pytest.mark.parametrize(
    "output",
    [
        b"Update available {now}\n" + SUCCESS + b"\nbye \xff\n",
        b"\x1b[?25h" + SUCCESS + b"\x1b[?25h",
        b'{"type": "log", "is_error": true}\n' + SUCCESS,
        b'[{"type": "system", "subtype": "init"}, ' + SUCCESS + b"]",
        b"noise\n" + json.dumps([json.loads(SUCCESS)], indent=2).encode(),
        b"\xef\xbb\xbf" + SUCCESS[:-1] + b', "novel": "\xff", "num_turns": "many"}',
    ],
)
def test_a_result_is_found_whatever_stands_around_it(output):
    result = parse_result(output)
    assert (result.answer, result.failed, result.total_cost_usd) == ("ok", False, 0.00107)


def test_no_cut_result_reads_as_whole():
    whole = json.dumps({"input": {"is_error": False}, **json.loads(SUCCESS)}).encode()
    assert [size for size in range(len(whole)) if parse_result(whole[:size])] == []


@given(
    st.binary()
    | st.just(b'{"a":' * 100_000)
    | st.sampled_from(RESULTS).flatmap(spoiled).map(lambda value: json.dumps(value).encode()),
    st.booleans(),
)
def test_any_output_is_judged(output, resumed):
    result = parse_result(output)
    fault = ending.fault_of(result, "", resumed, NOW)
    assert fault.message.encode() if fault else not result.failed
    if result:
        assert min(result.spend.usage + result.own_usage) >= 0
        assert (result.context_window("x") or 1) > 0
        denied = [one.call for one in denials_of(result, [])]
        assert all(one.message.encode() for one in warnings_of(result, AnswerTracker(), "", denied))
        assert result.answer.encode().decode() == result.answer
