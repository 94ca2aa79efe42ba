import json

import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from foldwise.api import sources
from foldwise.errors import Invalid

CELL = st.sampled_from([1, None, "},{", "],[", '"}, {"', "\\"])
VALUE = st.recursive(CELL, lambda v: st.lists(v) | st.dictionaries(st.sampled_from("ab"), v))
ROWS = st.lists(st.lists(CELL) | st.dictionaries(st.sampled_from("ab"), CELL), min_size=3)


@pytest.fixture(autouse=True)
def short_slices(monkeypatch):
    monkeypatch.setattr(sources, "_SLICE_BYTES", 20)


def test_a_body_parsed_in_slices_is_the_body_parsed_whole():
    @settings(max_examples=150, deadline=None, derandomize=True, database=None)
    @given(ROWS | st.dictionaries(st.sampled_from(["rows", "more", "last", ""]), ROWS | VALUE))
    def same(body):
        assert sources._parse_long(json.dumps(body).encode()) == body

    same()


def test_plain_rows_are_never_parsed_whole(monkeypatch):
    body, sizes, parse = {"rows": [{"a": n} for n in range(99)], "b": True}, [], sources._parse
    monkeypatch.setattr(sources, "_parse", lambda text: sizes.append(len(text)) or parse(text))
    assert sources._parse_long(json.dumps(body).encode()) == body
    assert max(sizes) < 60


def test_a_long_body_that_is_cut_short_is_refused():
    with pytest.raises(Invalid, match="not valid JSON"):
        sources._parse_long(json.dumps({"rows": [[1]] * 50}).encode()[:-1])
