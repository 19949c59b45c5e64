import math
import re

import pytest
from hypothesis import given
from hypothesis import strategies as st

from bridge.model import parsing
from bridge.model.codes import ErrorCode
from bridge.model.effort import Effort, EffortClass, declared_baseline, resolve
from bridge.model.endings import Attempts, Fault, hint
from bridge.model.errors import Exit, combined_exit
from bridge.model.settings import PARSERS, Settings
from bridge.model.usage import Spend, Usage
from bridge.rules import digest
from bridge.rules.masking import mark_of, mask, secrets_of, without
from bridge.rules.recycling import Meter, retirement_reason
from bridge.rules.retries import MAX_LIMIT_WAITS, next_attempt
from bridge.util import formatting
from bridge.util.text import decode, inert, one_line
from tests.support.workspace import ROOT

usages = st.builds(Usage, *[st.integers(0, 10**9)] * 4)
long_texts = st.builds(
    lambda parts, times: "".join(parts) * times,
    st.lists(st.sampled_from(["\n", "\r\n", "\u2028", "word ", "x" * 500])),
    st.integers(1, 30),
)


@pytest.mark.parametrize(
    ("meter", "reason"),
    [
        (Meter(400_000, 5, 400_000, 1_000_000), None),
        (Meter(400_001, 6, 400_001, compacted=True), "tokens"),
        (Meter(0, 6, 400_001, compacted=True), "resumes"),
        (Meter(0, 0, 400_001, compacted=True), "context"),
        (Meter(0, 0, 160_000, 200_000), None),
        (Meter(0, 0, 160_001, 200_000), "context"),
        (Meter(0, 0, None, 200_000, compacted=True), "compacted"),
    ],
)
def test_the_first_reason_to_retire(meter, reason):
    assert retirement_reason(meter, 400_000, 6) == reason


@pytest.mark.parametrize(
    ("given_as", "baseline", "elevated"),
    [
        ("low", "medium", "high"),
        ("High", "high", "xhigh"),
        ("xhigh", "xhigh", "xhigh"),
        ("max", "xhigh", "xhigh"),
    ],
)
def test_a_baseline_is_held_and_elevated_is_one_rung_up(given_as, baseline, elevated):
    assert declared_baseline(None, "auto", given_as, "medium") == baseline
    assert resolve(EffortClass.ELEVATED, Effort(baseline)) == elevated


@given(long_texts)
def test_a_cut_digest_fits_and_only_what_does_not_fit_is_cut(text):
    cut = digest.cut_to_fit(text)
    assert len(cut.splitlines()) <= 40
    assert len(cut) <= 8000
    assert cut == text if digest.fits(text) else cut.endswith(digest.CUT_MARK)


@given(st.none() | long_texts, st.lists(st.tuples(long_texts, long_texts), min_size=1, max_size=12))
def test_a_digest_from_the_ledger_fits_and_has_the_newest_answer(earlier, turns):
    exchanges = [digest.Exchange(n, p, f"<{n}>{a}") for n, (p, a) in enumerate(turns, 1)]
    text = digest.from_ledger(earlier, exchanges)
    assert digest.fits(text)
    assert f"<{len(turns)}>" in text


@given(usages, usages, st.floats(0, 1000), st.floats(0, 1000))
def test_what_was_carried_in_is_taken_out_and_nothing_is_negative(own, carried, cost, earlier):
    spend = Spend(own + carried, cost + earlier).less(Spend(carried, earlier))
    assert (spend.usage, spend.cost_usd) == (own, pytest.approx(cost, abs=1e-7))
    assert Spend().less(Spend(carried, earlier)) == Spend()


@given(st.lists(st.sampled_from(["transient", "lost", "limit"]), min_size=12, max_size=20))
def test_attempts_are_bounded_whatever_the_faults(kinds):
    faults = {
        "transient": Fault(ErrorCode.API_ERROR, "", transient=True),
        "lost": Fault(ErrorCode.API_ERROR, "", session_lost=True),
        "limit": Fault(ErrorCode.USAGE_LIMIT, "", resets_at=500.0),
    }
    used, granted = Attempts(), 0
    for kind in kinds:
        if attempt := next_attempt(faults[kind], used, Settings(on_limit="wait"), 100.0):
            assert attempt[0] >= (500 if kind == "limit" else 100)
            used, granted = attempt[1], granted + 1
    assert granted <= 2 + 1 + MAX_LIMIT_WAITS


def test_the_retry_delay_doubles():
    fault = Fault(ErrorCode.API_ERROR, "", transient=True)
    attempts = [next_attempt(fault, Attempts(retries=n), Settings(), 0) for n in range(3)]
    assert [attempt and attempt[0] for attempt in attempts] == [5, 10, None]


def test_every_ending_has_a_command_to_run_next():
    table = (ROOT / "docs/reliability.md").read_text().split("| Code |")[1].split("\n\n")[0]
    documented = re.findall(r"`(\w+)`", "".join(re.findall(r"(?m)^\|[^|]*", table)))
    assert "api_error" in documented
    assert all(
        "`phanes-bridge " in hint(code, "critic").worded() for code in map(ErrorCode, documented)
    )


@pytest.mark.parametrize(("codes", "code"), [([], 0), ([0, 1], 1), ([1, 5], 5), ([5, 3, 1], 3)])
def test_the_exit_code_of_several_turns(codes, code):
    assert combined_exit(map(Exit, codes)) == code


@pytest.mark.parametrize(
    ("text", "seconds"),
    [("90", 90), ("90s", 90), ("15M", 900), ("2h", 7200), ("forever", math.inf)],
)
def test_times(text, seconds):
    assert parsing.seconds(text) == seconds


@given(
    st.sampled_from(sorted(PARSERS)), st.text() | st.floats() | st.integers() | st.lists(st.none())
)
def test_a_setting_is_refused_or_means_the_same_when_read_again(name, value):
    try:
        parsed = PARSERS[name](value)
    except ValueError:
        return
    assert PARSERS[name](parsed) == parsed


@given(
    st.text(st.characters(codec="utf-8", exclude_characters="\0\r\ufeff")),
    st.sampled_from(["utf-8", "utf-16-le", "utf-16-be", "utf-32-le"]),
    st.sampled_from(["\n", "\r\n", "\r"]),
)
def test_text_reads_the_same_however_it_was_saved(text, encoding, line_end):
    assert decode(("\ufeff" + text.replace("\n", line_end)).encode(encoding)) == text


@given(st.text(st.characters(max_codepoint=0xFF) | st.characters()))
def test_inert_text_has_no_control_codes_and_a_line_is_one_line(text):
    assert not any(c < " " or "\x7f" <= c <= "\x9f" for c in inert(text) if c not in "\n\t")
    assert len(one_line(text, 10).splitlines()) <= 1
    assert len(one_line(text, 10)) <= 10


@pytest.mark.parametrize(
    ("text", "masked"),
    [
        ("use sk-ant-api03-abcdefgh", "use sk-***"),
        ("curl -H 'Authorization: Bearer abcdefghijklmnop' x", "curl -H 'Authorization: ***' x"),
        ("postgres://me:pw@db/x", "postgres://me:***@db/x"),
        ('{"apiKey": "abc"}', '{"apiKey": "***"}'),
        ("it said plain-value", "it said ***"),
        ("pytest -k tokens tests/key.py", "pytest -k tokens tests/key.py"),
    ],
)
def test_masking(text, masked):
    assert mask(text, secrets_of({"MY_SECRET": "plain-value", "HOME": "tests/key.py"})) == masked


@pytest.mark.parametrize(
    ("name", "value", "written"),
    [
        ("DB_PASS", "plain-value", "plain-value"),
        ("ANTHROPIC_CUSTOM_HEADERS", "X-Gate: abcdef", "X-Gate: abcdef"),
        ("CACHE_URL", "redis://:pw@db", "redis://:pw@db"),
        ("MY_SECRET", 'back\\slash"', 'back\\\\slash\\"'),
        ("MY_KEY", "first line\nsecond line\n", "first line second line"),
        ("MY_SECRET", "hunter2hunter2hunter2", "hunter2hunter2hun…"),
    ],
)
def test_a_secret_is_known_however_it_is_named_escaped_or_shortened(name, value, written):
    secrets = secrets_of({name: value, "PWD": "/home/me/app"})
    assert without(f"/home/me/app: {written}", secrets) == "/home/me/app: ***"


def test_a_secret_that_holds_another_is_masked_whole():
    secrets = secrets_of({"MY_KEY": "plain-value"}, None, [mark_of("plain-value-and-more")])
    assert without("plain-value-and-more", secrets) == "***"


def test_figures():
    times = [formatting.duration(s) for s in (0, 0.42, 42, 90, 840, 3600, 3900)]
    assert times == ["0s", "0.4s", "42s", "1m30s", "14m", "1h", "1h05m"]
    assert [formatting.tokens(n) for n in (999, 112_900, 1_250_000)] == ["999", "112k", "1.2M"]
