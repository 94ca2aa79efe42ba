"""Rows that are typed a few at a time come out as if they were typed together."""

import random

import pandas as pd

from foldwise.errors import Invalid
from foldwise.schemas.datasets import Column
from foldwise.serving import long_rows
from foldwise.tables.rows import RowReader, to_frame

USUAL = {
    "number": [1, 2.5, None, "3"],
    "category": ["a", " b", 1, None],
    "boolean": [True, "no", None],
    "datetime": ["2020-01-02", None],
}
ODD = ["$5", "1,234", "1,5", "01/02/2020", "13/02/2020", 1.6e12, 2**70, True, "NA", [1], "x", 1e999]
COLUMNS = [Column(name=kind, type=kind, missing=0, distinct=0) for kind in USUAL]


def outcome(read):
    try:
        frame = read()
        return frame.astype(object).where(frame.notna(), None).to_dict("list")
    except Invalid as error:
        return error.detail, error.field, error.row


def test_values_and_refusals_do_not_depend_on_the_batches(monkeypatch):
    monkeypatch.setattr(long_rows, "_VALUES_AT_ONCE", 1)
    monkeypatch.setattr(long_rows, "_ROWS_IN_A_FRAME", (2, 5))
    rng, refused = random.Random(0), 0

    def is_refused(rows):
        whole = outcome(lambda: to_frame(RowReader(COLUMNS).read(rows), COLUMNS))
        frames = long_rows.frames_of_rows(rows, COLUMNS)
        assert outcome(lambda: pd.concat(frames, ignore_index=True)) == whole, rows
        return isinstance(whole, tuple)

    for _ in range(150):
        rows = [{name: rng.choice(USUAL[name]) for name in USUAL} for _ in range(9)]
        name = rng.choice(list(USUAL))
        for row in rng.sample(rows, rng.randrange(4)):
            row[name if rng.random() < 0.8 else rng.choice(list(USUAL))] = rng.choice(ODD)
        if rng.random() < 0.3:
            at = rng.randrange(9)
            rows[at] = rng.choice([list(rows[at].values()), [1], {"Number": 1}, 7])
        refused += is_refused(rows)
    assert 30 < refused < 120
