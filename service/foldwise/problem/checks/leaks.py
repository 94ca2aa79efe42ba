"""Signs that the scores will be too good to be true. Each check reads a sample of the rows."""

import numpy as np
import pandas as pd

from foldwise.engine.search_data import Split
from foldwise.interrupts import interruptible
from foldwise.problem.definition import Rows
from foldwise.schemas.common import Notice
from foldwise.schemas.datasets import Column
from foldwise.schemas.spec import JobSpec
from foldwise.tables.names import listed

_SAMPLE_CELLS = 100_000
_SAMPLE_ROWS = (60, 1000)
_ROWS_TO_TELL = 20
_CLOSE_CORRELATION = 0.93
_MOST_TERMS = 100
_TIED_SHARE = 0.1


def target_leaks(train: Rows, columns: list[Column], codes: np.ndarray | None) -> list[Notice]:
    """Columns that give the target away, alone or as a sum. `codes` numbers the classes."""
    if len(train.y) < _ROWS_TO_TELL:
        return []
    size = min(len(train.y), int(np.clip(_SAMPLE_CELLS // len(columns), *_SAMPLE_ROWS)))
    at = np.random.default_rng(0).choice(len(train.y), size, replace=False)
    names = np.array([column.name for column in columns], dtype=object)
    numeric = np.array([column.type in ("number", "boolean") for column in columns])
    values = _as_numbers(train.X.take(at), numeric)
    if codes is not None:
        return _notice(names[_settle_class(values, codes[at])], "all but settles the class")
    y, names, values = train.y[at].astype(float), names[numeric], values[:, numeric]
    with np.errstate(all="ignore"):
        terms, close = _sum_terms(values, y), _follow(values, y)
    if terms.sum() > 1:
        summed = _notice(names[terms], "add up to the target exactly, with suitable weights")
        return summed + _notice(names[close & ~terms], "follows the target very closely")
    return _notice(names[close], "follows the target very closely")


def overlapping_tables(spec: JobSpec, train: Rows, test: Rows) -> list[Notice]:
    """A separate test table that does not keep to the job's groups or time order."""
    if train.units is None or test.units is None or not (name := spec.groups or spec.order_by):
        return []
    seen = np.isin(test.units, train.units) if spec.groups else test.units <= train.units.max()
    fault = "is in the training table too" if spec.groups else "is not after the training table's"
    message = (
        f"In {seen.sum():,} of the test table's rows, {name!r:.80} {fault}, so the hold-out may "
        "flatter the model. Move those rows out of one of the tables."
    )
    return [Notice(code="holdout_overlaps", message=message)] if seen.any() else []


def tied_times(name: str, train: Rows, holdout: Rows | None, splits: list[Split]) -> list[Notice]:
    """Cuts that fall inside one value of `order_by`, where that holds many of the test rows."""
    assert train.periods is not None
    cuts = [(train.periods[split.train], train.periods[split.test]) for split in splits[-5:]]
    cuts += [(train.periods, holdout.periods)] if holdout and holdout.periods is not None else []
    share = max(np.mean(tested == fitted[-1]) for fitted, tested in cuts)
    if share < _TIED_SHARE:
        return []
    message = (
        f"Up to {share:.0%} of a split's test rows have the same {name!r:.80} as rows that "
        "it fits on, so the scores are partly for times already seen. To cut only between times, "
        'set "tied_times": "together".'
    )
    return [Notice(code="tied_times", message=message)]


def _notice(names: np.ndarray, does: str) -> list[Notice]:
    if not len(names):
        return []
    each = "Each of " if len(names) > 1 and not does.startswith("add") else ""
    message = (
        f"{each}{listed(names.tolist())} {does}. A column that is not known when you predict makes "
        "the scores meaningless: put it in exclude."
    )
    return [Notice(code="target_leak", message=message)]


def _as_numbers(sample: pd.DataFrame, numeric: np.ndarray) -> np.ndarray:
    if numeric.all():
        return sample.to_numpy(dtype=float, na_value=np.nan)
    values = np.empty(sample.shape)
    values[:, numeric] = sample.loc[:, numeric].to_numpy(dtype=float, na_value=np.nan)
    for i in interruptible(np.flatnonzero(~numeric)):
        column = sample.iloc[:, i]
        codes = pd.factorize(column, sort=column.dtype.kind == "M")[0]
        values[:, i] = np.where(codes < 0, np.nan, codes)
    return values


def _settle_class(values: np.ndarray, codes: np.ndarray) -> np.ndarray:
    """Columns along which the class changes hardly at all, or only where the value does."""
    counts = np.bincount(codes)
    minority = len(codes) - counts.max()
    order = np.argsort(values, axis=0, kind="stable")
    ordered = np.nan_to_num(np.take_along_axis(values, order, axis=0), nan=np.inf)
    changes, tied = np.diff(codes[order], axis=0) != 0, ordered[1:] == ordered[:-1]
    slack = 0.02 * minority
    in_stretches = changes.sum(axis=0) <= np.count_nonzero(counts) - 1 + slack
    rare_ties = (tied & (codes[order][1:] != counts.argmax())).sum(axis=0)
    by_value = ((changes & tied).sum(axis=0) <= slack) & (rare_ties >= 0.75 * minority)
    return (in_stretches | by_value) & (minority >= _ROWS_TO_TELL // 2)


def _follow(values: np.ndarray, y: np.ndarray) -> np.ndarray:
    """Columns that are close to a straight line in the target, or rise or fall with it."""
    known = np.isfinite(values)
    both = (values, y), (pd.DataFrame(values).rank().to_numpy(), pd.Series(y).rank().to_numpy())
    close = np.zeros(values.shape[1], dtype=bool)
    for xs, ys in interruptible(both):
        a, b = _centred(xs, known), _centred(ys[:, None], known)
        close |= (a * b).sum(0) ** 2 > _CLOSE_CORRELATION**2 * (a * a).sum(0) * (b * b).sum(0)
    return close & (known.sum(0) >= _ROWS_TO_TELL)


def _centred(values: np.ndarray, known: np.ndarray) -> np.ndarray:
    mean = np.where(known, values, 0).sum(0) / known.sum(0)
    return np.where(known, values - mean, 0)


def _sum_terms(values: np.ndarray, y: np.ndarray) -> np.ndarray:
    """The columns of which the target is an exact weighted sum, if it is one."""
    terms = np.zeros(values.shape[1], dtype=bool)
    spread = values.std(axis=0)
    usable = np.flatnonzero(np.isfinite(spread) & (spread > 0))[: min(_MOST_TERMS, len(y) // 3)]
    if len(usable) < 2 or not 0 < y.std() < np.inf:
        return terms
    scaled = (values[:, usable] - values[:, usable].mean(axis=0)) / spread[usable]
    goal = (y - y.mean()) / y.std()
    weights = np.linalg.lstsq(scaled, goal)[0]
    if (goal - scaled @ weights).std() < 1e-4:
        terms[usable] = abs(weights) > 1e-3
    return terms
