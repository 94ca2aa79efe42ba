"""How much memory a request's heavy work will need, roughly and erring high, in bytes."""

from foldwise.schemas.datasets import Dataset
from foldwise.schemas.jobs import Job
from foldwise.settings import MB

PIECE = 32 * MB
"""Predicting or scoring a table, which is done a piece at a time."""
EXPLAINING = 8 * MB
"""A request's explanations, which are made in another process."""

_PER_JSON_BYTE = 12
_PER_VALUE = 32  # eight bytes in the table, its training rows, its hold-out and a working copy
_PER_TEXT = 1024
_PER_SCORE = 512


def of_json(body: bytes) -> int:
    """A JSON body as Python objects."""
    return _PER_JSON_BYTE * len(body)


def of_dataset(dataset: Dataset) -> int:
    """A stored table in memory, split for a job."""
    row = sum(_PER_TEXT if column.type == "text" else _PER_VALUE for column in dataset.columns)
    return dataset.rows * row


def of_results(job: Job) -> int:
    """A job's candidates with their scores."""
    return _PER_SCORE * job.progress.total


def of_job(job: Job) -> int:
    """A job's results, and its rows."""
    rows = job.rows.train + job.rows.holdout
    return of_results(job) + _PER_VALUE * rows * (len(job.features) + 1)
