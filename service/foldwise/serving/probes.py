"""Probes: a few rows stored with a pipeline's answers, to detect that an upgrade changed them."""

import io
from dataclasses import dataclass
from typing import TYPE_CHECKING, Any

import numpy as np
import orjson
import pandas as pd

if TYPE_CHECKING:
    from sklearn.pipeline import Pipeline

ROWS_FILE = "probes.parquet"
ANSWERS_FILE = "probes.json"
TOLERANCE = 1e-9
_COUNT = 48


@dataclass(frozen=True)
class Probes:
    """Sample rows, and what each of the pipeline's methods returned for them."""

    rows: pd.DataFrame
    answers: dict[str, Any]

    @classmethod
    def take(cls, pipeline: "Pipeline", X: pd.DataFrame) -> "Probes":
        """Probe with rows pieced together from different rows of `X`, so none is anyone's own."""
        picks = np.random.default_rng(0).integers(len(X), size=(X.shape[1], _COUNT))
        columns = zip(X.items(), picks, strict=True)
        rows = pd.DataFrame({name: values.array.take(pick) for (name, values), pick in columns})
        return cls(rows, _answers(pipeline, rows))

    @classmethod
    def read(cls, rows: bytes, answers: bytes) -> "Probes":
        return cls(pd.read_parquet(io.BytesIO(rows)), orjson.loads(answers))

    @property
    def files(self) -> dict[str, bytes]:
        rows = self.rows.to_parquet(index=False, compression=None, write_statistics=False)
        return {ROWS_FILE: rows, ANSWERS_FILE: orjson.dumps(self.answers)}

    def changed(self, pipeline: "Pipeline") -> int:
        """How many of the rows this pipeline answers differently."""
        now = _answers(pipeline, self.rows)
        same = np.ones(len(self.rows), bool)
        for method, before in self.answers.items():
            same &= _agree(before, now.get(method, []))
        return int(np.count_nonzero(~same))


def _answers(pipeline: "Pipeline", rows: pd.DataFrame) -> dict[str, Any]:
    """Scores go with the labels, because they show a change long before a label does."""
    features, model = rows, pipeline.steps[-1][1]
    for _, step in pipeline.steps[:-1]:
        features = features if step in (None, "passthrough") else step.transform(features)
    scores = [name for name in ("predict_proba", "decision_function") if hasattr(model, name)]
    return {name: getattr(model, name)(features).tolist() for name in ("predict", *scores[:1])}


def _agree(before: list[Any], now: list[Any]) -> np.ndarray | bool:
    old, new = np.array(before), np.array(now)
    if old.shape != new.shape:
        return False
    if new.dtype.kind == "f":
        # JSON holds NaN and infinity alike as null.
        new = np.where(np.isfinite(new), new, np.nan)
        same = np.isclose(old.astype(float), new, TOLERANCE, TOLERANCE, equal_nan=True)
    else:
        same = old == new
    return same.reshape(len(old), -1).all(axis=1)
