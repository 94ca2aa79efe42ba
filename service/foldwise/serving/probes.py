"""Probes: a few rows stored with a pipeline's answers, to detect that an upgrade changed them."""

from dataclasses import dataclass
from typing import TYPE_CHECKING, Any, NamedTuple

import numpy as np
import orjson
import pandas as pd
import pyarrow as pa
import pyarrow.parquet as pq

from foldwise.schemas.common import Task

if TYPE_CHECKING:
    from sklearn.pipeline import Pipeline

ROWS_FILE = "probes.parquet"
ANSWERS_FILE = "probes.json"
RELATIVE_ROUNDING = 1e-6
_COUNT = 48
_COLUMNS_AT_ONCE = 256


class Agreement(NamedTuple):
    """How far two pipelines agree on the probe rows. As text, it is a sentence."""

    rows: int
    same_rows: int
    """Those with the same label, and with outputs that differ by rounding at most."""
    same_labels: int | None
    largest_difference: float | None

    @property
    def complete(self) -> bool:
        return self.same_rows == self.rows

    def __str__(self) -> str:
        text = f"The two give the same outputs for {self.same_rows} of {self.rows} probe rows"
        if self.same_labels is not None:
            text += f" and the same label for {self.same_labels}"
        if self.largest_difference:
            text += f", and differ by up to {self.largest_difference:.3g}"
        return f"{text}."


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
        return cls.of(pipeline, rows)

    @classmethod
    def of(cls, pipeline: "Pipeline", rows: pd.DataFrame) -> "Probes":
        return cls(rows, _answers(pipeline, rows))

    @classmethod
    def read(cls, rows: bytes, answers: bytes) -> "Probes":
        file = pq.ParquetFile(pa.BufferReader(rows))
        names, columns = file.schema_arrow.names, []
        # Arrow holds a decoder for each column that it reads at once, which is larger than these.
        for at in range(0, len(names), _COLUMNS_AT_ONCE):
            columns += file.read(names[at : at + _COLUMNS_AT_ONCE], use_threads=False).columns
        table = pa.table(columns, schema=file.schema_arrow)
        return cls(table.to_pandas(use_threads=False), orjson.loads(answers))

    @property
    def files(self) -> dict[str, bytes]:
        rows = self.rows.to_parquet(index=False, compression=None, write_statistics=False)
        return {ROWS_FILE: rows, ANSWERS_FILE: orjson.dumps(self.answers)}

    def agreement(self, other: "Probes", task: Task) -> Agreement:
        """Compare with another pipeline's answers for the same rows."""
        same, same_labels, largest = np.ones(len(self.rows), bool), None, None
        for method, before in self.answers.items():
            old, new = np.array(before), np.array(other.answers.get(method, []))
            if old.shape != new.shape:
                same[:] = False
            elif method == "predict" and task == "classification":
                same &= old == new
                same_labels = int(np.count_nonzero(old == new))
            else:
                close, largest = _within_rounding(old, new)
                same &= close.reshape(len(same), -1).all(axis=1)
        return Agreement(len(same), int(np.count_nonzero(same)), same_labels, largest)


def _answers(pipeline: "Pipeline", rows: pd.DataFrame) -> dict[str, Any]:
    """Scores go with the labels, because they show a change long before a label does."""
    features, model = rows, pipeline.steps[-1][1]
    for _, step in pipeline.steps[:-1]:
        features = features if step in (None, "passthrough") else step.transform(features)
    scores = [name for name in ("predict_proba", "decision_function") if hasattr(model, name)]
    return {name: getattr(model, name)(features).tolist() for name in ("predict", *scores[:1])}


def _within_rounding(*outputs: np.ndarray) -> tuple[np.ndarray, float]:
    """Which outputs are equal but for rounding, and the largest difference."""
    # JSON holds NaN and infinity alike as null.
    old, new = (np.where(np.isfinite(x := each.astype(float)), x, np.nan) for each in outputs)
    # An output near zero is a difference of larger terms, and has their rounding errors.
    floor = RELATIVE_ROUNDING / 4 * np.median(np.abs(np.nan_to_num(old)))
    close = np.isclose(new, old, RELATIVE_ROUNDING, floor, equal_nan=True)
    return close, float(np.nan_to_num(np.abs(new - old)).max())
