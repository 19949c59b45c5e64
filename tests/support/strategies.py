"""Data that is almost right, for property tests."""

from hypothesis import strategies as st

words = st.text(st.characters() | st.sampled_from("\ud83d\udc00"))
anything = st.recursive(
    st.none() | st.booleans() | st.integers(-(10**30), 10**30) | st.floats() | words,
    lambda inner: st.lists(inner, max_size=3) | st.dictionaries(words, inner, max_size=3),
    max_leaves=4,
)


@st.composite
def spoiled(draw, value):
    """The value with one part of it, at any depth, replaced by anything."""
    if not value or not isinstance(value, dict | list) or draw(st.integers(0, 9)) == 0:
        return draw(anything)
    key = draw(st.sampled_from(list(value) if isinstance(value, dict) else range(len(value))))
    copy = value.copy()
    copy[key] = draw(spoiled(value[key]))
    return copy
