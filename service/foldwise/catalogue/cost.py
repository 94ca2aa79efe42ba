"""The cost metric. Exported scripts copy this module, so it imports nothing of Foldwise."""

from typing import Any

import numpy as np


def mean_cost(
    y_true: Any,
    y_pred: Any,
    *,
    false_positive: float,
    false_negative: float,
    pos_label: Any,
    sample_weight: Any = None,
) -> float:
    """The mean cost of a row, given what each kind of mistake costs."""
    actual, flagged = np.asarray(y_true) == pos_label, np.asarray(y_pred) == pos_label
    costs = np.where(actual, float(false_negative), float(false_positive)) * (actual != flagged)
    return float(np.average(costs, weights=sample_weight))
