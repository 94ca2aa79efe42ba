"""Folds for the steps that cross-validate inside their own `fit`."""

from typing import Any

import numpy as np
import pandas as pd
from sklearn.base import is_classifier
from sklearn.model_selection import GroupKFold, PredefinedSplit, StratifiedGroupKFold


def steps_with_folds(pipeline: Any) -> dict[str, Any]:
    """By the key of its `cv`, each step that makes folds of all the rows that it is fitted on."""
    parts = {key: part for key, part in pipeline.get_params().items() if hasattr(part, "fit")}
    steps = {key: part for key, part in parts.items() if hasattr(part, "cv")}
    bagging = [key for key, part in parts.items() if hasattr(part, "bootstrap")]
    get_some_rows = tuple(f"{key}__" for key in (*steps, *bagging))
    return {f"{key}__cv": step for key, step in steps.items() if not key.startswith(get_some_rows)}


def inner_splitter(step: Any, y: Any, units: Any, in_time_order: bool) -> Any:
    """A `cv` for the step on these rows, which never parts rows that share a value in `units`.

    It has fewer folds if that gives each all the classes, and is the step's own if none will do.
    """
    units = pd.factorize(units, sort=True)[0]
    classes = pd.factorize(y, sort=True)[0] if is_classifier(step) else np.zeros_like(units)
    one_split = isinstance(step.cv, float)  # the share of the rows to test on
    wanted = round(1 / step.cv) if one_split else getattr(step.cv, "n_splits", step.cv or 5)
    for n_splits in range(min(max(wanted, 2), units.max() + 1), 1, -1):
        folds = fold_numbers(units, classes, n_splits, in_time_order)
        present = pd.crosstab(folds, classes).to_numpy() > 0
        # Stacking pools its test folds. Calibration and thresholds learn from each by itself.
        enough = present.sum(axis=0) > 1 if hasattr(step, "final_estimator") else present
        if len(present) > 1 and enough.all():
            return PredefinedSplit(np.where(folds == folds.max(), 0, -1) if one_split else folds)
    return step.cv


def fold_numbers(units: Any, classes: Any, n_splits: int, in_time_order: bool) -> np.ndarray:
    """Each row's test fold: a stretch of time, or some whole groups."""
    sizes = np.bincount(units)
    if in_time_order:
        return ((sizes.cumsum() - sizes) * n_splits // len(units))[units]
    # Stratifying is slow for many groups, among which chance balances the classes anyway.
    stratify = classes.any() and len(sizes) <= 500 and np.bincount(classes).max() >= n_splits
    splitter = (StratifiedGroupKFold if stratify else GroupKFold)(n_splits)
    folds = np.empty_like(units)
    for number, (_, test) in enumerate(splitter.split(units, classes, units)):
        folds[test] = number
    return folds
