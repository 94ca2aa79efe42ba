"""A model's training rows as one small histogram for each column, and one for the prediction."""

from collections import Counter
from collections.abc import Sequence
from itertools import pairwise
from typing import TYPE_CHECKING, Any

import numpy as np
from pydantic import BaseModel

from foldwise.schemas.common import Label
from foldwise.schemas.datasets import Column, ColumnType
from foldwise.serving.inputs import KnownCategories, values_of
from foldwise.tables.rows import Values

if TYPE_CHECKING:
    from sklearn.pipeline import Pipeline

    from foldwise.problem.definition import Problem, Rows

PROFILE_FILE = "training.json"
_SHARES = np.linspace(0, 1, 21)
_MOST_CATEGORIES = 30
_LEAST_OF_A_CATEGORY = 5
_MOST_ROWS = 10_000
_MOST_PREDICTED = 1000
_MARGINS = (2, 20)  # how many of its own widths beyond a column's range is far


class Histogram(BaseModel):
    """The bins of one column, and training's rows in each. Dates and text have a single bin."""

    name: str
    type: ColumnType
    edges: list[float] = []  # for numbers: each bin's largest value, but for the last bin
    categories: list[Label] = []  # else the commonest values; the last bin holds all others
    counts: list[float] = []  # as `count` gives them
    plausible: tuple[float, float] | None = None  # a number beyond these gets a warning
    design_effect: float = 1  # how many rows of a group tell as much as one independent row

    def count(self, cells: Any, known: Any = None) -> np.ndarray:
        """The rows in each bin, then those with no value, and then those with an unseen one.

        An unseen value is in a bin too. `known` is every category that the model has seen.
        """
        if self.type == "number":
            # Finding the few edges among sorted values is far quicker than the other way round.
            ordered = np.sort(np.asarray(cells, np.float64))  # NaN comes last
            ends = [0, *ordered.searchsorted([*self.edges, np.inf], "right").tolist(), len(cells)]
            bins = [stop - start for start, stop in pairwise(ends)]
            return np.array([*bins, bins[0] + bins[-2] if self.edges else bins[0]], np.float64)
        tally = Counter(cells.tolist() if isinstance(cells, np.ndarray) else cells)
        bins, missing = [tally.pop(value, 0) for value in self.categories], tally.pop(None, 0)
        unseen = 0 if known is None else sum(n for v, n in tally.items() if v not in known)
        return np.array([*bins, tally.total(), missing, unseen], np.float64)

    def bins_of(self, cells: Any) -> np.ndarray:
        """Each value's bin. A missing one comes after the last."""
        if self.type == "number":
            numbers, edges = np.asarray(cells, np.float64), np.array(self.edges)
            return np.where(np.isnan(numbers), len(edges) + 1, edges.searchsorted(numbers))
        other = len(self.categories)
        codes = {None: other + 1} | {value: at for at, value in enumerate(self.categories)}
        return np.array([codes.get(cell, other) for cell in cells], np.intp)


class TrainingProfile(BaseModel):
    """What recent requests are compared with."""

    columns: list[Histogram]
    prediction: Histogram
    held_out: bool  # whether the predictions are for rows that the model was not fitted on

    @classmethod
    def of(
        cls, columns: list[Histogram], prediction: Histogram, problem: "Problem"
    ) -> "TrainingProfile":
        held_out = _unfitted_rows(problem) is not None
        return cls(columns=columns, prediction=prediction, held_out=held_out)

    @property
    def histograms(self) -> list[Histogram]:
        return [*self.columns, self.prediction]

    @property
    def plausible(self) -> dict[str, tuple[float, float]]:
        return {each.name: each.plausible for each in self.columns if each.plausible}

    def count(self, values: Values, predictions: Any, known: KnownCategories) -> np.ndarray:
        """The counts of all the histograms, end to end."""
        parts = [each.count(values[each.name], known.get(each.name)) for each in self.columns]
        return np.concatenate([*parts, self.prediction.count(predictions)])


def training_profile(pipeline: "Pipeline", problem: "Problem") -> TrainingProfile:
    """The profile of a job's rows, hold-out included, and of this pipeline's predictions."""
    prediction = prediction_histogram(pipeline, problem)
    return TrainingProfile.of(column_histograms(problem), prediction, problem)


def column_histograms(problem: "Problem") -> list[Histogram]:
    """The part of the profile that does not depend on the model."""
    every = problem.all_rows()
    rows = every.take(_sample(every, _MOST_ROWS))
    values = values_of(rows.X, problem.columns)
    return [
        _histogram(column, values[column.name], rows.groups, every.X[column.name])
        for column in problem.columns
    ]


def prediction_histogram(
    pipeline: "Pipeline", problem: "Problem", for_holdout: np.ndarray | None = None
) -> Histogram:
    """The rest. `for_holdout` has this pipeline's predictions, if they have been made already."""
    rows = _unfitted_rows(problem) or problem.all_rows()
    at = _sample(rows, _MOST_PREDICTED)
    asked = rows.take(at)
    answers = pipeline.predict(asked.X) if for_holdout is None else for_holdout[at]
    kind: ColumnType = "category" if problem.classes else "number"
    output = problem.target.model_copy(update={"type": kind})
    return _histogram(output, answers.tolist(), asked.groups, answers)


def _unfitted_rows(problem: "Problem") -> "Rows | None":
    return problem.holdout if problem.spec.refit_on != "all" else None


def _sample(rows: "Rows", most: int) -> np.ndarray:
    size = len(rows.y)
    return np.random.default_rng(0).choice(size, most, False) if size > most else np.arange(size)


def _histogram(column: Column, cells: Any, groups: np.ndarray | None, whole: Any) -> Histogram:
    """Of a sample's `cells`. A range is that of the `whole` column."""
    histogram, counted = Histogram(name=column.name, type=column.type), cells
    if column.type == "number":
        numbers = np.asarray(whole, np.float64)
        if len(numbers := np.sort(numbers[np.isfinite(numbers)])):
            quantiles = numbers[(_SHARES * (len(numbers) - 1)).astype(int)]
            # A bin for each quantile's own value, so that tied values cannot move unnoticed.
            edges = np.union1d(quantiles, np.nextafter(quantiles, -np.inf))
            histogram.edges = np.nan_to_num(edges).tolist()
            histogram.plausible = _plausible(quantiles.tolist())
    elif column.type in ("category", "boolean"):
        tally = counted = Counter(cells)
        if groups is not None:
            distinct = dict.fromkeys(zip(groups.tolist(), cells, strict=True))
            tally = Counter(cell for _, cell in distinct)
        # Rare values share the last bin, so that it shows how often new ones are to be expected.
        common = (tally - Counter({None: len(cells)})).most_common(_MOST_CATEGORIES)
        histogram.categories = [value for value, n in common if n >= _LEAST_OF_A_CATEGORY]
    histogram.counts = histogram.count(counted).tolist()
    if groups is not None:
        centred = (bins := histogram.bins_of(cells)) - bins.mean()
        between = np.square(np.bincount(groups, centred)).sum()
        histogram.design_effect = max(1.0, float(between / (centred @ centred or 1)))
    return histogram


def _plausible(quantiles: Sequence[float]) -> tuple[float, float]:
    """The range, widened on each side by more where the tail is long, as new extremes are due."""
    low, median, high = quantiles[0], quantiles[len(quantiles) // 2], quantiles[-1]
    width, (least, most) = high - low or max(abs(high), 1.0), _MARGINS

    def margin(extreme: float, decile: float) -> float:
        tail = (extreme - median) / (decile - median) if decile != median else most
        return width * min(max(tail, least), most)

    bounds = np.nan_to_num([low - margin(low, quantiles[2]), high + margin(high, quantiles[-3])])
    return float(bounds[0]), float(bounds[1])
