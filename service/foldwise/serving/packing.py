"""Serializes a fitted pipeline into the files that are stored for a model."""

import pickle
from contextlib import suppress
from dataclasses import dataclass
from functools import cache
from importlib.metadata import PackageNotFoundError, version
from io import BytesIO
from typing import TYPE_CHECKING, Any

import joblib
import numpy as np
import pandas as pd

from foldwise import __version__
from foldwise.serving import fingerprints
from foldwise.serving.background import BACKGROUND_FILE, summarise
from foldwise.serving.drift.profile import (
    PROFILE_FILE,
    Histogram,
    TrainingProfile,
    column_histograms,
    prediction_histogram,
)
from foldwise.serving.features import known_categories
from foldwise.serving.probes import Probes
from foldwise.serving.read_step import with_read_step, without_read_step

if TYPE_CHECKING:
    from sklearn.pipeline import Pipeline

    from foldwise.problem.definition import Problem
    from foldwise.schemas.datasets import ColumnType

PIPELINE_FILE = "pipeline.joblib"
FINGERPRINTS_FILE = "rows.uint64"
_LIBRARIES = ("scikit-learn", "numpy", "scipy", "pandas", "lightgbm", "xgboost", "xgboost-cpu")
_EXAMPLE_ROWS = 2000
_EXAMPLE_WORDS = 5


@dataclass(frozen=True)
class Package:
    """A model's files and an example row. Only the pipeline's file depends on library versions."""

    files: dict[str, bytes]
    example: dict[str, Any]


@dataclass(frozen=True)
class PackedRows:
    """The part of a package that is the same for every model of a job."""

    files: dict[str, bytes]
    example: dict[str, Any]
    histograms: list[Histogram]


@dataclass(frozen=True)
class PackedPipeline:
    """The rest of a package. One worker makes it while another packs the rows."""

    files: dict[str, bytes]
    predictions: Histogram

    def with_rows(self, rows: PackedRows, problem: "Problem") -> Package:
        profile = TrainingProfile.of(rows.histograms, self.predictions, problem)
        files = self.files | rows.files | {PROFILE_FILE: profile.model_dump_json().encode()}
        return Package(files, rows.example)


@cache
def library_versions() -> dict[str, str]:
    """Foldwise, and each installed library whose release can change a fit."""
    versions = {"foldwise": __version__}
    for name in _LIBRARIES:
        with suppress(PackageNotFoundError):
            versions[name.removesuffix("-cpu")] = version(name)
    return versions


def pack_pipeline(
    pipeline: "Pipeline", problem: "Problem", holdout_predictions: np.ndarray | None = None
) -> PackedPipeline:
    """The pipeline's file, its probes, and the spread of its predictions."""
    every_row, known = problem.all_rows().X, known_categories(pipeline)
    # `joblib.load` reads a plain pickle, which is many times quicker to write for an ensemble.
    pickled = pickle.dumps(with_read_step(pipeline, problem.columns, every_row, known), protocol=5)
    files = {PIPELINE_FILE: pickled, **Probes.take(pipeline, problem.train.X).files}
    return PackedPipeline(files, prediction_histogram(pipeline, problem, holdout_predictions))


def unpack_pipeline(pickled: bytes) -> "Pipeline":
    """The pipeline in a stored file, as it was fitted."""
    # Format 0001 has joblib's arrays, which need its own, slower reader.
    by_joblib = b"NumpyArrayWrapper" in pickled
    return without_read_step(joblib.load(BytesIO(pickled)) if by_joblib else pickle.loads(pickled))


def pack_rows(problem: "Problem") -> PackedRows:
    """The training rows' fingerprints, background, example and histograms."""
    parts = [problem.train]
    if problem.holdout and problem.spec.refit_on == "all":
        parts.append(problem.holdout)
    prints = np.concatenate([fingerprints.fingerprints(part.X, part.y) for part in parts])
    X = problem.train.X
    sample = X.iloc[:: len(X) // _EXAMPLE_ROWS + 1]
    return PackedRows(
        files={
            FINGERPRINTS_FILE: fingerprints.to_bytes(prints),
            BACKGROUND_FILE: summarise(X, problem.columns).to_parquet(compression=None),
        },
        example={c.name: _typical(sample[c.name], c.type) for c in problem.columns},
        histograms=column_histograms(problem),
    )


def _typical(values: pd.Series, kind: "ColumnType") -> Any:
    """The median or the commonest value, as JSON would hold it."""
    if kind in ("category", "boolean"):
        codes, distinct = values.factorize()
        return distinct.tolist()[np.bincount(codes + 1)[1:].argmax()] if len(distinct) else None
    present = values.to_numpy()[values.notna().to_numpy()]
    if not len(present):
        return None
    if kind == "text":
        words = pd.Series(" ".join(present).split(), dtype=object)
        return " ".join(words.value_counts().index[:_EXAMPLE_WORDS])
    median = np.sort(present)[len(present) // 2]
    return pd.Timestamp(median).isoformat() if kind == "datetime" else median.item()
