"""Class labels, as users write them."""

import json
from collections.abc import Sequence
from typing import Any

import numpy as np
import pandas as pd

from foldwise.errors import Invalid, did_you_mean
from foldwise.schemas.common import Label


def codes_of(values: Any) -> np.ndarray:
    """Each value's rank among the distinct ones: far quicker to split and count than strings."""
    return pd.factorize(values, sort=True)[0]


def match_label(
    given: Any, classes: Sequence[Label], field: str, what: str = "a class of the target"
) -> Label:
    """The class that `given` names. JSON keys are strings, so "1" names 1 and "true" names true."""
    for matches in (lambda label: label == given, lambda label: _spelt(label) == _spelt(given)):
        if found := [label for label in classes if matches(label)]:
            return found[0]
    hint = did_you_mean(str(given), map(str, classes))
    raise Invalid(f"{given!r:.80} is not {what}.{hint}", field)


def list_counts(classes: Sequence[Label], counts: Sequence[int] | np.ndarray) -> str:
    """Classes and their rows, for a message."""
    listed = [f"{label!r:.40}: {count}" for label, count in zip(classes[:10], counts, strict=False)]
    return ", ".join(listed) + (", ..." if len(classes) > 10 else "")


def _spelt(label: Any) -> str:
    text = label if isinstance(label, str) else json.dumps(label)
    text = text.strip().casefold().removesuffix(".0")
    return {"true": "1", "false": "0"}.get(text, text)
