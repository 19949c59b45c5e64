"""How often and how soon a failed turn is tried again."""

from hypothesis import given
from hypothesis import strategies as st

from bridge.model.codes import ErrorCode
from bridge.model.endings import Attempts, Fault
from bridge.model.settings import Settings
from bridge.rules.retries import MAX_LIMIT_WAITS, next_attempt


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
