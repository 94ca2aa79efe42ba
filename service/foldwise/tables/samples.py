"""The tables that ship with scikit-learn."""

from functools import cache

from foldwise.errors import NotFound, did_you_mean
from foldwise.schemas.datasets import Column, ReadAs
from foldwise.tables.table import Table

SAMPLES = ("iris", "wine", "breast_cancer", "digits", "diabetes")


@cache
def sample(id: str) -> Table:
    """A built-in table, with its target in `target`. Callers share it, and must not change it."""
    if id not in SAMPLES:
        raise NotFound(f"There is no sample {id!r}.{did_you_mean(id, SAMPLES)}")
    from sklearn import datasets

    frame = getattr(datasets, f"load_{id}")(as_frame=True).frame
    columns = [
        Column(name=name, type="number", missing=0, distinct=distinct)
        for name, distinct in frame.nunique().items()
    ]
    return Table(frame, columns, ReadAs(format="sample"), [])
