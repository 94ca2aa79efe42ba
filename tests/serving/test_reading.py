import numpy as np
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from foldwise.errors import Invalid
from foldwise.schemas.datasets import Column
from foldwise.serving.reading import BatchReader
from foldwise.tables.rows import NotPlain, RowReader

FACTS = {"missing": 0, "distinct": 2}
COLUMNS = [
    Column(name="n", type="number", **FACTS),
    Column(name="m", type="number", missing_values=["-200"], **FACTS),
    Column(name="c", type="category", **FACTS),
    Column(name="b", type="boolean", **FACTS),
]
KNOWN = {"c": frozenset(["a", "1", "", None])}
CELL = st.sampled_from(
    [1, 2.5, -200, True, None, "", "a", " a", "1", "N/A", float("inf"), float("nan"), 10**400, [1]]
)


def outcome(reader, rows):
    try:
        return {name: list(cells) for name, cells in reader.read(rows).items()}
    except Invalid as error:
        return error.detail


@settings(max_examples=200, deadline=None, derandomize=True, database=None)
@given(st.integers(0, 3), CELL, st.sampled_from(["objects", "lists", "mixed", "short"]))
def test_it_reads_and_refuses_as_the_row_reader_does(at, cell, form):
    rows = [[1.5, 3, "a", False] for _ in range(40)]
    rows[7][at] = cell
    objects = [dict(zip("nmcb", row, strict=True)) for row in rows]
    forms = {"objects": objects, "mixed": rows[:9] + objects, "short": [*rows, [1]]}
    rows = forms.get(form, rows)
    np.testing.assert_equal(
        outcome(BatchReader(COLUMNS, KNOWN), rows), outcome(RowReader(COLUMNS), rows)
    )


def test_a_quick_reading_leaves_what_needs_converting_to_a_thread():
    reader = BatchReader([Column(name="price", type="number", unit="$", **FACTS)], {})
    assert reader.read([[5], ["5.5"]], quickly=True) == {"price": [5.0, 5.5]}
    with pytest.raises(NotPlain):
        reader.read([["$5"]], quickly=True)
    assert reader.read([["$5"]]) == {"price": [5.0]}
