"""Decoding text, making it safe for a terminal, and formatting figures."""

from hypothesis import given
from hypothesis import strategies as st

from bridge.util import formatting
from bridge.util.text import decode, inert, one_line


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


def test_figures():
    times = [formatting.duration(s) for s in (0, 0.42, 42, 90, 840, 3600, 3900)]
    assert times == ["0s", "0.4s", "42s", "1m30s", "14m", "1h", "1h05m"]
    assert [formatting.tokens(n) for n in (999, 112_900, 1_250_000)] == ["999", "112k", "1.2M"]
