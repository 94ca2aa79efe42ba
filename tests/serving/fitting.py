"""Small tables, and pipelines fitted on them as a job would."""

from pathlib import Path
from tempfile import TemporaryDirectory

import numpy as np
import pandas as pd

from foldwise.problem.prepare import prepare
from foldwise.schemas.datasets import ReadOptions
from foldwise.schemas.spec import JobSpec
from foldwise.search.refit import fit_on_training_rows
from foldwise.serving.predictor import Predictor
from foldwise.serving.probes import Probes
from foldwise.settings import Settings
from foldwise.tables.read import read_table
from foldwise.tables.rows import RowReader, to_frame

TARGETS = ["churn", "tier", "spend"]
WORDS = ["late", "parcel", "thanks", "refund", "broken", "quick", "again", "never"]


def customers(rows=150, seed=0):
    """Numbers with gaps, codes, a boolean, and targets of two classes, three and an amount."""
    rng = np.random.default_rng(seed)
    age, visits = rng.normal(40, 12, rows).round(2), rng.integers(0, 6, rows)
    region = rng.choice(["EU", "NA", "APAC"], rows)
    signal = (age - 40) / 12 + visits / 2 + (region == "EU") + rng.normal(0, 0.7, rows)
    return pd.DataFrame(
        {
            "age": np.where(rng.random(rows) < 0.1, np.nan, age),
            "visits": visits,
            "region": region,
            "zip": rng.choice(["00501", "02134", "10001", None], rows),
            "member": rng.random(rows) < 0.5,
            "churn": np.where(signal > 2, "yes", "no"),
            "tier": np.digitize(signal, [1, 2]),
            "spend": np.exp(signal / 3).round(3),
        }
    )


def tickets(rows=400, seed=0):
    """`customers`, with dates, text and a column of many categories."""
    rng = np.random.default_rng(seed)
    opened = pd.Timestamp("2023-01-01") + pd.to_timedelta(rng.integers(0, 9000, rows), unit="h")
    return customers(rows, seed).assign(
        opened=opened.where(rng.random(rows) > 0.1),
        note=[" ".join(rng.choice(WORDS, 9)) if rng.random() > 0.1 else None for _ in range(rows)],
        shop=[f"s{n}" for n in rng.integers(0, 70, rows)],
    )


def table_of(frame):
    with TemporaryDirectory() as folder:
        frame.to_csv(path := Path(folder, "table.csv"), index=False)
        return read_table(path, ReadOptions(), Settings())


class Fitted:
    """A pipeline and its predictor, to be asked the same things."""

    def __init__(self, table, target, estimator, **spec):
        others = [name for name in TARGETS if name != target and name in table.frame]
        spec = JobSpec(
            dataset="d", target=target, estimator=estimator, exclude=others, cv=2, **spec
        )
        self.problem = prepare(spec, table, Settings())
        self.pipeline = fit_on_training_rows(self.problem, {})
        self.columns = self.problem.columns
        self.probes = Probes.take(self.pipeline, self.problem.train.X)
        self.predictor = Predictor(self.pipeline, self.columns, self.probes.rows)

    def read(self, rows):
        return RowReader(self.columns).read(rows)

    def assert_agrees(self, rows):
        values, wanted = self.read(rows), self.predictor.outputs
        frame = to_frame(values, self.columns)
        answers = self.predictor.answer(values, wanted)
        assert answers.keys() == wanted
        labels, shares = answers["predictions"], answers.get("probabilities")
        expected = self.pipeline.predict(frame)
        if self.problem.classes:
            assert labels.tolist() == expected.tolist()
            assert list(map(type, labels.tolist())) == list(map(type, expected.tolist()))
        else:
            np.testing.assert_allclose(labels, expected, rtol=1e-9, atol=1e-9)
        if hasattr(self.pipeline, "predict_proba"):
            np.testing.assert_allclose(shares, self.pipeline.predict_proba(frame), 0, 1e-9)
