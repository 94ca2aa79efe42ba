"""Tests counts of rows against a model's training profile.

Each column has a few shares: missing, in each category, or up to each edge. The one that has
changed most clearly gets Fisher's exact test, with Bonferroni's correction for all the shares of
all the columns. So the rate of false alarms holds for the whole model, at any number of rows.
"""

from collections.abc import Sequence

import numpy as np
from scipy.stats import hypergeom

from foldwise.schemas.monitoring import ColumnDrift, Drift
from foldwise.serving.drift.counting import InputCounts
from foldwise.serving.drift.profile import Histogram, TrainingProfile
from foldwise.tables.names import shown

FALSE_ALARMS = 0.04
LEAST_DISTANCE = 0.05
_MOST_ROWS = 50_000  # more would add no certainty, as training's own sample is smaller


def drift_report(model_id: str, profile: TrainingProfile, windows: Sequence[InputCounts]) -> Drift:
    """A column is described by the first window of rows, unless only a later one shows drift."""
    level = FALSE_ALARMS / len(windows) / len(profile.histograms)
    found = zip(*(_columns(profile, counts, level) for counts in windows), strict=True)
    *columns, prediction = (max(each, key=lambda column: column.drifted) for each in found)
    inputs_drifted = any(column.drifted for column in columns)
    if not (profile.held_out or inputs_drifted):
        # A model answers its own training rows differently, which is no sign of drift.
        prediction.drifted, prediction.change = False, None
    return Drift(
        model_id=model_id,
        rows=windows[0].rows,
        drifted=inputs_drifted or prediction.drifted,
        columns=columns,
        prediction=prediction,
    )


def _columns(profile: TrainingProfile, counts: InputCounts, level: float) -> list[ColumnDrift]:
    ends = np.cumsum([len(histogram.counts) for histogram in profile.histograms])
    parts = np.split(np.broadcast_to(counts.bins, ends[-1]), ends[:-1])
    return [
        _column(histogram, part, counts.squared_weights, level)
        for histogram, part in zip(profile.histograms, parts, strict=True)
    ]


def _column(
    histogram: Histogram, counts: np.ndarray, squared_weights: float, level: float
) -> ColumnDrift:
    trained, total = sum(histogram.counts[:-1]), counts[:-1].sum()
    before = _shares(histogram, np.array(histogram.counts) / trained)
    after = _shares(histogram, counts / (total or 1))
    gaps = np.abs(after - before) * bool(total)
    change = None
    if gaps.max() >= LEAST_DISTANCE:
        # Kish's effective size, for a weighted sample.
        sizes = trained, min(total**2 / squared_weights, _MOST_ROWS)
        m, n = (max(1, round(size / histogram.design_effect)) for size in sizes)
        pooled = np.clip((m * before + n * after) / (m + n), 1e-9, 1 - 1e-9)
        clarity = gaps * (gaps >= LEAST_DISTANCE) / np.sqrt(pooled * (1 - pooled))
        # New gaps lower every other share too, so they win a tie.
        at = int(np.argmax(clarity >= clarity.max() * (1 - 1e-6)))
        if _fisher(before[at], m, after[at], n) < level / len(gaps):
            what = _share_name(histogram, at)
            change = f"{after[at]:.0%} of rows are {what}, against {before[at]:.0%} in training."
    return ColumnDrift(
        name=histogram.name,
        type=histogram.type,
        drifted=change is not None,
        distance=min(gaps.max(), 1),
        missing=after[0],
        training_missing=before[0],
        unseen=counts[-1] / (total or 1),
        change=change,
    )


def _shares(histogram: Histogram, bins: np.ndarray) -> np.ndarray:
    """That of missing values, and then of each category or of numbers up to each edge."""
    return np.append(bins[-2], bins[:-3].cumsum() if histogram.type == "number" else bins[:-2])


def _share_name(histogram: Histogram, at: int) -> str:
    edges, categories = histogram.edges, histogram.categories
    if not at:
        return "missing"
    if edges:
        is_just_below = at < len(edges) and np.nextafter(edges[at - 1], np.inf) == edges[at]
        return f"below {edges[at]:.6g}" if is_just_below else f"{edges[at - 1]:.6g} or less"
    return shown(categories[at - 1]) if at <= len(categories) else "of a rare or new value"


def _fisher(before: float, m: int, after: float, n: int) -> float:
    """The two-sided p-value of these shares of `m` and `n` rows."""
    if after < before:
        before, after = 1 - before, 1 - after
    old, new = round(before * m), round(after * n)
    return 2 * float(hypergeom.sf(new - 1, m + n, old + new, n))
