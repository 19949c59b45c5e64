"""When a generation retires, and how its digest is cut to size."""

import pytest
from hypothesis import given
from hypothesis import strategies as st

from bridge.rules import digest
from bridge.rules.recycling import Meter, retirement_reason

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
