"""The shared search beside stock `GridSearchCV`, on the same candidates and splits."""

import inspect
import traceback
import warnings
from contextlib import contextmanager

import numpy as np
import pandas as pd
from sklearn.base import clone, is_classifier
from sklearn.metrics import get_scorer
from sklearn.model_selection import GridSearchCV, KFold, ParameterGrid
from sklearn.pipeline import Pipeline
from threadpoolctl import threadpool_limits

from foldwise.columns.training import FastStepFitter
from foldwise.engine.fitting import run_unit
from foldwise.engine.grouping import plan
from foldwise.engine.kernels.loading import KernelLoader
from foldwise.engine.search_data import SearchData, Split
from foldwise.engine.sweeps.self_check import compare_with_library


def rows(n=90, classes=2, width=4, seed=0, levels=None):
    """X and y: string labels, or amounts if `classes` is 0. Few `levels` make many ties."""
    rng = np.random.default_rng(seed)
    X = rng.normal(size=(n, width))
    signal = X[:, 0] - X[:, -1] ** 2 + rng.normal(size=n)
    if levels:
        X = np.clip(np.round(X), -(levels // 2), levels // 2)
    if not classes:
        return X, signal
    names = np.array([f"class {chr(122 - i)}" for i in range(classes)], dtype=object)
    return X, names[signal.argsort().argsort() * classes // n]


def mixed_frame(n=90, seed=0):
    """Numbers, truths and categories, with gaps and a rare category."""
    rng = np.random.default_rng(seed)

    def gapped(values, dtype=None):
        return pd.Series(values, dtype=dtype).mask(rng.random(n) < 0.15)

    return pd.DataFrame(
        {
            "size": gapped(rng.normal(50, 9, n)),
            "visits": rng.poisson(2, n),
            "price": rng.integers(0, 9, n) / 10,
            "active": gapped(rng.random(n) < 0.5, "boolean"),
            "plan": gapped(rng.choice(["basic", "plus", "Pro", "é"], n), "str"),
            "town": pd.Series(["rare", *rng.choice(["north", "south"], n - 1)], dtype="str"),
        }
    )


def work_of(model, X, y, scoring=None, steps=(), **fields):
    """A search over a pipeline that ends in the model. Scorers are names, or a dict."""
    scoring = scoring or ["accuracy" if is_classifier(model) else "r2"]
    scorers = scoring if isinstance(scoring, dict) else {n: get_scorer(n) for n in scoring}
    return SearchData(
        Pipeline([*steps, ("model", model)]), X, y, scorers, step_fitter=FastStepFitter, **fields
    )


def splits_of(work, cv=None, groups=None):
    pairs = (cv or KFold(3, shuffle=True, random_state=0)).split(work.X, work.y, groups)
    return [Split.of(train, test, len(work.y)) for train, test in pairs]


def grid_of(grid):
    """The candidates of a grid. A name with no step in it sets the model."""

    def key(name):
        return name if "__" in name or name in ("model", "reduce") else f"model__{name}"

    return [{key(name): value for name, value in each.items()} for each in ParameterGrid(grid)]


def shared_cells(work, candidates, splits, threads=1):
    """Cells by candidate and then by split, run in the order that a job runs them."""
    cells = [[] for _ in candidates]
    groups = plan(work, candidates)
    for split in splits:
        for members in groups:
            done = run_unit(work, split, [candidates[at] for at in members], threads)
            for at, cell in zip(members, done, strict=True):
                cells[at].append(cell)
    return cells


def scores_of(cells, train=False):
    """An array by candidate, split, part and metric."""
    return np.array([[[c.test, c.train][: 1 + train] for c in row] for row in cells])


def stock_scores(work, candidates, splits):
    """The same array from one `GridSearchCV`."""
    weighted = work.sample_weight is not None
    grids = [{key: [value] for key, value in each.items()} for each in candidates]
    estimator, scorers = clone(work.estimator), dict(work.scorers)
    parts = ["test", "train"][: 1 + work.return_train_score]
    with warnings.catch_warnings():
        warnings.simplefilter("ignore")
        search = _Stock(
            estimator,
            grids,
            scoring={name: _Alone(scorer) for name, scorer in scorers.items()},
            cv=[(split.train, split.test) for split in splits],
            refit=False,
            return_train_score=work.return_train_score,
        )
        try:
            search.fit(
                work.X, work.y, **({"sample_weight": work.sample_weight} if weighted else {})
            )
        except ValueError as error:
            assert "fits failed" in str(error)
            return np.full((len(candidates), len(splits), len(parts), len(scorers)), np.nan)
    found = search.cv_results_
    return np.array(
        [
            [[found[f"split{i}_{part}_{name}"] for name in scorers] for part in parts]
            for i in range(len(splits))
        ]
    ).transpose(3, 0, 1, 2)


class _Stock(GridSearchCV):
    """Gives `sample_weight` to the scorers and to the last step."""

    def _get_routed_params_for_fit(self, params):
        routed = super()._get_routed_params_for_fit(params)
        routed.estimator["fit"] = {f"model__{key}": value for key, value in params.items()}
        return routed


class _Alone:
    """Keeps a scorer from being given the cached response for another's positive class."""

    def __init__(self, scorer):
        self._scorer, self._accept_sample_weight = scorer, scorer._accept_sample_weight

    def __call__(self, *data, **weights):
        return self._scorer(*data, **weights)


def assert_like_stock(work, candidates, splits=None, tolerance=0.0, threads=1):
    """Scores equal stock's, to the bit unless given a tolerance, and so does the winner."""
    splits = splits or splits_of(work)
    with threadpool_limits(1):
        cells = shared_cells(work, candidates, splits, threads)
        expected = stock_scores(work, candidates, splits)
    found = scores_of(cells, work.return_train_score)
    np.testing.assert_allclose(found, expected, rtol=tolerance, atol=tolerance)
    np.testing.assert_array_equal(_order(found), _order(expected))
    reasons = np.array([[cell.error is not None for cell in row] for row in cells])
    np.testing.assert_array_equal(reasons, np.isnan(expected).any(axis=(2, 3)))
    return cells


def _order(scores):
    means = np.ascontiguousarray(scores[:, :, 0, 0]).mean(axis=1)
    return np.unique(means, return_inverse=True)[1]


@contextmanager
def counting(owner, method="fit"):
    """A list of the objects on which the real method is called, outside self-checks.

    Sweeps and kernels check themselves on first use, which may fall in any test.
    """
    checks = {compare_with_library.__code__, KernelLoader.load.__code__}
    calls, own, real = [], vars(owner).get(method), getattr(owner, method)

    def counted(self, *args, **kwargs):
        callers = (frame.f_code for frame, _ in traceback.walk_stack(inspect.currentframe()))
        if checks.isdisjoint(callers):
            calls.append(self)
        return real(self, *args, **kwargs)

    setattr(owner, method, counted)
    try:
        yield calls
    finally:
        delattr(owner, method) if own is None else setattr(owner, method, own)


def fits_per_split(work, candidates, owner, method="fit"):
    """How often one split of the shared search calls a method. Every cell must succeed."""
    with counting(owner, method) as calls, threadpool_limits(1):
        cells = shared_cells(work, candidates, splits_of(work)[:1])
    assert [cell.error for (cell,) in cells] == [None] * len(candidates)
    return len(calls)
