"""scikit-learn's splitters as a job's `cv`."""

import inspect
import re
from collections.abc import Iterable
from numbers import Integral
from typing import Any, get_args

import numpy as np

from foldwise.client.objects.refusal import cannot_send, name_of, unsendable_generator
from foldwise.schemas.common import Params
from foldwise.schemas.spec import CVKind

_KINDS = {kind.replace("_", ""): kind for kind in get_args(CVKind) if kind != "predefined"}


def is_splitter(value: Any) -> bool:
    """Whether this has the interface of scikit-learn's splitters."""
    return hasattr(value, "get_n_splits")


def splitter_json(cv: Any, where: str) -> Params:
    """Its kind and all its arguments, so that the server's own defaults play no part."""
    name = re.sub("(?<=timeseries)split", "", name_of(cv).lower())
    if name not in _KINDS or not type(cv).__module__.startswith("sklearn."):
        fix = f"It has {', '.join(_KINDS.values())}, and predefined folds."
        raise cannot_send(where, f"the server has no {name_of(cv)}", fix)
    held = vars(cv) | getattr(cv, "cvargs", {})  # where a repeated splitter keeps `n_splits`
    arguments = {key: held[key] for key in inspect.signature(type(cv)).parameters}
    if not isinstance(arguments.get("random_state"), Integral | None):
        raise unsendable_generator(f"{where}__random_state")
    return {"kind": _KINDS[name], **arguments}


def fold_numbers(splits: Iterable[Any], rows: int, where: str) -> np.ndarray:
    """For pairs of training and test positions, the split that tests each row, or -1."""
    folds = np.full(rows, -1)
    for number, (train, test) in enumerate(splits):
        untested = (folds[test] < 0).all()
        folds[test] = number
        if not untested or not np.array_equal(np.sort(train), np.flatnonzero(folds != number)):
            raise cannot_send(
                where,
                f"split {number} tests a row again, or does not train on all the other rows",
                "Give a splitter, such as ShuffleSplit or TimeSeriesSplit.",
            )
    return folds
