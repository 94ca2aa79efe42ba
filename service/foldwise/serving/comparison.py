"""Two served models scored on the same rows, with a paired interval for their difference."""

from collections.abc import Sequence
from contextlib import suppress

import numpy as np
import pandas as pd

from foldwise.errors import Invalid
from foldwise.schemas.common import Notice
from foldwise.schemas.datasets import Column
from foldwise.schemas.jobs import Interval
from foldwise.schemas.models import Model
from foldwise.schemas.monitoring import Comparison
from foldwise.schemas.scoring import Scoring, scorer_name_of
from foldwise.search.interval import LEVEL, jackknife
from foldwise.serving.evaluation import Evaluation, metrics_of
from foldwise.serving.inputs import FrameReader
from foldwise.serving.loaded_model import LoadedModel
from foldwise.settings import Settings
from foldwise.tables.names import fold, shown


def compare(
    pair: Sequence[LoadedModel],
    prints: Sequence[bytes],
    read: FrameReader,
    scoring: Scoring | None,
    job_columns: Sequence[Column],
    settings: Settings,
) -> Comparison:
    """Score both by one metric, with the first's positive label and weights.

    `prints` are each model's fingerprints. `job_columns` tell how a column of times was written.
    """
    models = [loaded.model for loaded in pair]
    _check_comparable(*models)
    metrics = metrics_of(models[0], scoring)[:1]
    first, second = evaluations = [
        Evaluation(loaded, metrics, own, settings, models[0].spec)
        for loaded, own in zip(pair, prints, strict=True)
    ]
    a, b = scored = [evaluation.run(read) for evaluation in evaluations]
    warnings = [
        Notice(code=notice.code, message=f"For {score.model_id}: {notice.message}")
        for score in scored
        for notice in score.warnings
    ]
    difference = None if a.score is None or b.score is None else a.score - b.score
    interval = better = None
    if difference is not None and scorer_name_of(metrics[0]) != "neg_max_error":
        units, kind = _units(models, read, job_columns, a.rows, warnings)
        found = jackknife(
            lambda kept: first.score_on(kept) - second.score_on(kept), units, kind == "time_block"
        )
        if found:
            margin, method = found[0] * found[1], f"paired_{kind}_jackknife"
            low, high = difference - margin, difference + margin
            interval = Interval(low=low, high=high, level=LEVEL, method=method)
            better = a.model_id if low > 0 else b.model_id if high < 0 else None
    if interval is None:
        message = "These rows give no interval. Send more rows, or use a metric that is an average."
        warnings.append(Notice(code="no_interval", message=message))
    return Comparison(
        model_ids=[a.model_id, b.model_id],
        metric=next(iter(a.scores)),
        rows=a.rows,
        scores=[a.score, b.score],
        difference=difference,
        interval=interval,
        better=better,
        warnings=warnings,
    )


def _check_comparable(first: Model, second: Model) -> None:
    if first.task != second.task or fold(first.target.name) != fold(second.target.name):
        a, b = (f"{shown(each.target.name)} ({each.task})" for each in (first, second))
        raise Invalid(
            f"{first.id} predicts {a} and {second.id} predicts {b}. Compare models of one target.",
            "with",
        )


def _units(
    models: Sequence[Model],
    read: FrameReader,
    job_columns: Sequence[Column],
    rows: int,
    warnings: list[Notice],
) -> tuple[np.ndarray, str]:
    """A number for each row, equal where rows depend on each other, and the kind of blocks.

    Times are numbered in order. Groups and plain rows are shuffled, as a file may be sorted.
    """
    shuffled = np.random.default_rng(0).permutation
    for model in models:
        spec = model.spec
        if name := spec.groups or spec.order_by:
            values = _column(model, name, read, job_columns)
            if values is None:
                taken = "as independent" if spec.groups else "to be in time order"
                message = (
                    f"The job split rows by {shown(name)}, which these lack or spell otherwise, so "
                    f"they are taken {taken}. Add that column, or the interval may be too narrow."
                )
                warnings.append(Notice(code="split_column_missing", message=message))
                return (shuffled(rows), "block") if spec.groups else (np.arange(rows), "time_block")
            codes, distinct = pd.factorize(values, sort=True, use_na_sentinel=False)
            return (
                (shuffled(len(distinct))[codes], "group") if spec.groups else (codes, "time_block")
            )
        if getattr(spec.cv, "kind", None) == "time_series":
            return np.arange(rows), "time_block"
    return shuffled(rows), "block"


def _column(
    model: Model, name: str, read: FrameReader, job_columns: Sequence[Column]
) -> pd.Series | None:
    """The column of groups or times, in the rows that have a target."""
    columns, width = [*model.columns, model.target], model.target.headerless_width
    plain = Column(name=name, type="text", missing=0, distinct=0, headerless_width=width)
    readings = [plain]
    if not model.spec.groups:
        as_trained = [column for column in job_columns if column.name == name]
        readings = as_trained + [
            plain.model_copy(update={"type": t}) for t in ("number", "datetime")
        ]
    is_feature = any(column.name == name for column in columns)
    for reading in readings:
        with suppress(Invalid):
            frames = read(columns if is_feature else [*columns, reading], [])
            return pd.concat([frame[name][frame[model.target.name].notna()] for frame in frames])
    return None
