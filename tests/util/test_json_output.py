"""The JSON that the bridge prints holds the values that it was given."""

import json

import pytest
from hypothesis import given
from hypothesis import strategies as st

from bridge import Change, Diff
from bridge.util.json_output import json_line

LONG = 'é"\n🙂' * 200_000
values = st.recursive(
    st.none() | st.booleans() | st.integers(-(10**30), 10**30) | st.text(),
    lambda inner: st.lists(inner) | st.dictionaries(st.text(), inner),
    max_leaves=8,
)


def printed(value):
    text = b"".join(json_line(value)).decode()
    assert text.index("\n") == len(text) - 1
    return json.loads(text)


@given(st.lists(values, max_size=3))
def test_values_come_back_the_same_from_a_list_and_from_an_iterator(rows):
    assert printed({"list": rows, "rows": iter(rows)}) == {"list": rows, "rows": rows}


@pytest.mark.parametrize(
    "result",
    [LONG, {"deep": [{"text": LONG}]}, {LONG: 1}, ["é" * 100] * 10_000],
    ids=["text", "nested", "key", "many"],
)
def test_a_long_answer_comes_in_pieces_and_is_whole(result):
    value = {"before": 1, "result": result}
    assert max(map(len, json_line(value))) < len(LONG.encode()) / 2
    assert printed({"turns": iter([value])}) == {"turns": [value]}


def test_a_path_or_a_patch_that_is_not_utf_8_gets_replacement_characters():
    shown = printed(Diff("a", 1, [Change("caf\udce9", "added", 1, 0)], "+\udcff", []))
    assert (shown["changes"][0]["path"], shown["patch"]) == ("caf\ufffd", "+\ufffd")


def test_a_number_that_json_lacks_is_null():
    assert printed([float("inf"), float("nan")]) == [None, None]


def test_nothing_is_written_if_the_first_row_fails():
    with pytest.raises(ZeroDivisionError):
        next(json_line({"rows": (1 / 0 for _ in range(1))}))
