"""Recognising a usage limit, and reading when it resets."""

import csv
from datetime import UTC, datetime
from zoneinfo import ZoneInfo

import pytest
from hypothesis import given
from hypothesis import strategies as st

from bridge.claude.outcome import usage_limits
from bridge.util.formatting import iso_utc
from tests.support.strategies import words
from tests.support.workspace import SAMPLES

NOW = datetime(2026, 3, 10, 9, tzinfo=UTC).timestamp()
LIMIT_LINES = (SAMPLES / "limit-messages.tsv").read_text().splitlines()[2:]
LIMITS = [
    *csv.reader(LIMIT_LINES, delimiter="\t"),
    ["YOU\u2019VE HIT YOUR LIMIT — RESETS 4PM (Europe/Paris)", "yes", "2026-03-10T15:00:00Z"],
    ["Opus weekly limit reached ∙ resets 14 March at 18:30 (UTC)", "yes", "2026-03-14T18:30:00Z"],
    ["You're out of extra usage · resets Jan 2nd, 12pm", "yes", "2027-01-02T12:00:00Z"],
    ["Usage limit reached. Try again in 2h 30m.", "yes", "2026-03-10T11:30:00Z"],
    ["Usage limit reached; resets tomorrow at 10 a.m. UTC+2", "yes", "2026-03-11T08:00:00Z"],
    ["Usage limit reached; resets Tuesday 8am", "yes", "2026-03-17T08:00:00Z"],
    ["Usage limit reached; resets 8:58am", "yes", "2026-03-10T08:58:00Z"],
    ["Usage limit reached; resets 3pm PST", "yes", "2026-03-10T23:00:00Z"],
    ["Usage limit reached; resets 3pm, see https://claude.ai/usage", "yes", "2026-03-10T15:00:00Z"],
    ["Session limit reached ∙ resets 5pm · /upgrade for more", "yes", "2026-03-10T17:00:00Z"],
    ["Usage limit reached, resets at 2026-03-12T01:00:00+01:00", "yes", "2026-03-12T00:00:00Z"],
    [
        "API usage limits. You regain access on 2026-04-01 at 00:00 UTC.",
        "yes",
        "2026-04-01T00:00:00Z",
    ],
    ["You've hit your limit · resets 4pm (Mars/Olympus)", "yes", "unknown"],
    ["You've hit your limit · resets 3/4 at 4pm", "yes", "unknown"],
    ["You have exceeded your organization's rate limit, resets in 5s", "no", ""],
    ["429 Rate limit of 150 per 86400s exceeded for UserByModelByDay.", "yes", "unknown"],
    ["429 Too many tokens per day, please wait before trying again.", "yes", "unknown"],
    [
        "Rate limit reached on requests per day (RPD). Try again in 2h",
        "yes",
        "2026-03-10T11:00:00Z",
    ],
    ["429 Daily token limit exceeded", "yes", "unknown"],
    ["400 Budget has been exceeded! Current cost: 10.2, Max budget: 10.0", "yes", "unknown"],
    ["429 ExceededBudget: User=a over budget. Spend=3, Budget=2", "yes", "unknown"],
    ['429 {"error": {"type": "insufficient_quota"}}', "yes", "unknown"],
    ["403 Key limit exceeded", "yes", "unknown"],
    ["429 Too many tokens, please wait before trying again.", "no", ""],
    ["429 You exceeded your current quota of input tokens per minute", "no", ""],
    ["400 The thinking budget is exceeded by max_tokens", "no", ""],
    ["EDQUOT: disk quota exceeded", "no", ""],
]


@pytest.mark.parametrize(("message", "is_limit", "resets_at"), LIMITS)
def test_limit_messages(message, is_limit, resets_at):
    assert usage_limits.is_usage_limit(message) == (is_limit == "yes")
    if is_limit == "yes":
        found = usage_limits.reset_time(message, NOW, UTC)
        assert (iso_utc(found) if found else "unknown") == resets_at


def test_a_reset_time_with_no_zone_is_local():
    assert iso_utc(usage_limits.reset_time("resets 2am", NOW, ZoneInfo("Asia/Tokyo"))).endswith(
        "17:00:00Z"
    )


@given(st.lists(st.sampled_from(" ".join(row[0] for row in LIMITS).split()) | words).map(" ".join))
def test_any_limit_message_gives_a_plausible_time_or_none(message):
    assert usage_limits.is_usage_limit(message) in (True, False)
    found = usage_limits.reset_time(f"resets {message}", NOW)
    assert found is None or iso_utc(found) > "2001"
