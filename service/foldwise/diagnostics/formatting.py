"""Scores as people read them: an error is shown as itself, without scikit-learn's minus sign.

The command line imports this, so it must import no heavy library.
"""

import json
from typing import Any


def sign(metric: str) -> int:
    """What to multiply a score by before showing it."""
    return -1 if metric.startswith("neg_") else 1


def metric_name(metric: str) -> str:
    """Such as "mean squared error"."""
    return metric.removeprefix("neg_").replace("_", " ")


def metric_label(metric: str) -> str:
    """The name, and which way is better."""
    return f"{metric_name(metric)} ({'lower' if sign(metric) < 0 else 'higher'} is better)"


def score_text(metric: str, score: float) -> str:
    """Four significant digits."""
    return f"{sign(metric) * score + 0.0:.4g}"


def value_text(value: Any) -> str:
    """A parameter's value for people to read: text as it is, anything else as in a request."""
    return value if isinstance(value, str) else json.dumps(value, ensure_ascii=False, default=repr)
