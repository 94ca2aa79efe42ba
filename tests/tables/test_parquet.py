"""Stored frames and the built-in samples."""

import pandas as pd
import pytest
from sklearn import datasets

from foldwise.errors import NotFound
from foldwise.tables.parquet import from_parquet, parquet_batches, parquet_slice, to_parquet
from foldwise.tables.samples import SAMPLES, sample
from tests.tables.files import assert_same, clean_frame

LONG = pd.DataFrame({"n": range(150_000)})


def test_dtypes_come_back():
    frame = clean_frame().assign(
        maybe=pd.array([True, None] * 3, "boolean"), nothing=pd.array([None] * 6, "str")
    )
    assert_same(from_parquet(to_parquet(frame)), frame)


@pytest.mark.parametrize(
    ("offset", "limit"), [(0, 3), (65_530, 10), (65_536, 1), (149_999, 5), (150_000, 5), (9, 0)]
)
def test_slices(offset, limit):
    frame = parquet_slice(to_parquet(LONG), offset, limit)
    assert_same(frame, LONG[offset : offset + limit].reset_index(drop=True))


def test_batches():
    batches = list(parquet_batches(to_parquet(LONG), 40_000))
    assert max(map(len, batches)) == 40_000
    assert_same(pd.concat(batches, ignore_index=True), LONG)


@pytest.mark.parametrize("name", SAMPLES)
def test_samples_are_those_of_scikit_learn(name):
    table = sample(name)
    assert_same(table.frame, getattr(datasets, f"load_{name}")(as_frame=True).frame)
    assert [column.name for column in table.columns] == list(table.frame)


def test_an_unknown_sample():
    with pytest.raises(NotFound, match="Did you mean 'iris'"):
        sample("irs")


def test_a_large_files_whole_numbers_are_held_narrow_and_stored_wide(read):
    ends = {"a": 127, "b": -128, "c": 128, "d": -32_767, "e": 32_768, "f": -(2**63)}
    frame = pd.DataFrame({name: [end, *[1] * 400_000] for name, end in ends.items()})
    held = read(frame.to_csv(index=False), types=["f:number"]).frame
    assert [dtype.itemsize for dtype in held.dtypes] == [1, 2, 2, 2, 4, 8]
    assert_same(from_parquet(to_parquet(held)), frame)
