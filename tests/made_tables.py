"""Small seeded tables, and problems made from them."""

import numpy as np
import pandas as pd
from sklearn.base import clone
from sklearn.model_selection import GridSearchCV

from foldwise.problem.prepare import prepare
from foldwise.schemas.datasets import Column, ReadAs
from foldwise.schemas.spec import JobSpec
from foldwise.serving.packing import pack_pipeline, pack_rows
from foldwise.settings import Settings
from foldwise.tables.samples import sample
from foldwise.tables.table import Table

_TYPES = {"b": "boolean", "i": "number", "f": "number", "M": "datetime", "O": "category"}
_WORDS = ["good", "bad", "late", "quick", "kind", "rude", "cheap", "dear", "again", "never"]


def table_of(data, text=()):
    """A table of a frame or a dict of columns. Strings are categories unless named in `text`."""
    frame = pd.DataFrame(data).reset_index(drop=True)
    columns = [
        Column(
            name=name,
            type="text" if name in text else _TYPES[values.dtype.kind],
            missing=values.isna().sum(),
            distinct=values.nunique(),
        )
        for name, values in frame.items()
    ]
    return Table(frame, columns, ReadAs(format="csv"), [])


def numeric_table(rows=60, labels=("no", "yes"), seed=0, **more):
    """Columns a, b and c, and a `target` of those labels, or of amounts if they are None."""
    rng = np.random.default_rng(seed)
    X = rng.normal(size=(rows, 3))
    signal = X[:, 0] + X[:, 1] + rng.normal(size=rows)
    if labels is not None:
        signal = np.array(list(labels))[signal.argsort().argsort() * len(labels) // rows]
    return table_of({"a": X[:, 0], "b": X[:, 1], "c": X[:, 2], "target": signal, **more})


def messy_table(rows=150, task="classification", seed=0):
    """Every type of column, with gaps, useless columns and rows that lack their `target`."""
    rng = np.random.default_rng(seed)

    def with_gaps(values, dtype=None):
        return pd.Series(values, dtype=dtype).mask(rng.random(rows) < 0.1)

    size, plan = rng.normal(size=rows), rng.choice(["basic", "plus", "NA"], rows)
    signal = 2 * size + (plan == "plus") + rng.normal(size=rows)
    target = np.where(signal > 1, "yes", "no") if task == "classification" else signal + 20
    hours = pd.to_timedelta(rng.integers(0, 20_000, rows), unit="h")
    columns = {
        "row": np.arange(rows),
        "customer": [f"C-{n:05}" for n in rng.permutation(rows)],
        "size": with_gaps(size),
        "visits": rng.poisson(3, rows),
        "plan": with_gaps(plan),
        "town": with_gaps([f"town {n}" for n in rng.integers(0, 70, rows)]),
        "active": with_gaps(rng.random(rows) < 0.5, "boolean"),
        "joined": with_gaps(pd.Timestamp("2022-01-01") + hours, "datetime64[us]"),
        "note": with_gaps([" ".join(rng.choice(_WORDS, 6)) for _ in range(rows)]),
        "version": 1,
        "unused": np.nan,
        "target": pd.Series(target).mask(np.arange(rows) % 50 == 7),
    }
    return table_of(columns, text=["note"])


def problem_of(table="iris", estimator="KNeighborsClassifier", settings=None, **fields):
    """A prepared job on a table, or on the sample of that id."""
    spec = JobSpec(**{"dataset": "test", "target": "target", "estimator": estimator} | fields)
    return prepare(spec, sample(table) if isinstance(table, str) else table, settings or Settings())


def pipeline_of(problem, params=None):
    """One candidate, fitted on the training rows."""
    pipeline = clone(problem.search_data.estimator).set_params(**problem.space.build(params or {}))
    return pipeline.fit(problem.train.X, problem.train.y)


def stock_search(problem, error_score="raise"):
    """A fitted `GridSearchCV` over the problem's candidates and splits."""
    built = map(problem.space.build, problem.space.candidates())
    return GridSearchCV(
        problem.search_data.estimator,
        [{key: [value] for key, value in params.items()} for params in built],
        scoring=dict(problem.search_data.scorers),
        refit=problem.spec.metrics[0],
        cv=[(split.train, split.test) for split in problem.splits],
        error_score=error_score,
        return_train_score=problem.spec.return_train_score,
    ).fit(problem.train.X, problem.train.y)


def pack(pipeline, problem):
    """A model's whole package, made in this process."""
    return pack_pipeline(pipeline, problem).with_rows(pack_rows(problem), problem)
