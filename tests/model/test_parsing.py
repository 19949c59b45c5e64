"""Reading times and settings."""

import math

import pytest
from hypothesis import given
from hypothesis import strategies as st

from bridge.model import parsing
from bridge.model.settings import PARSERS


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
