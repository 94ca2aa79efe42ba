"""A request's values as the matrix that a stored pipeline's steps make of them."""

from collections.abc import Iterator, Sequence
from functools import partial
from typing import Any

from sklearn.compose import ColumnTransformer
from sklearn.pipeline import Pipeline

from foldwise.columns.serving import Features, ServingColumns, encoded_categories, stock_features
from foldwise.columns.steps import steps_of
from foldwise.columns.steps.inputs import as_floats
from foldwise.engine.fast_paths import FastPathUnavailable
from foldwise.schemas.datasets import Column
from foldwise.serving.steps import Transform, fast_step

# The attributes in which a fitted estimator keeps others that are given its own input.
_FITTED_MEMBERS = (
    "calibrated_classifiers_",
    "estimators_",
    "estimator_",
    "regressor_",
    "estimator",
)


def fast_features(steps: Sequence[Any], columns: Sequence[Column]) -> Features:
    """What the fitted steps make of a request, by the serving forms where they cover them."""
    if not steps:
        return as_floats([column.name for column in columns])
    first: Features
    try:
        first = ServingColumns(steps[0], columns)
    except FastPathUnavailable:
        first = stock_features(steps[0], columns)
    return partial(through, [first, fast_steps(steps[1:])]) if steps[1:] else first


def fast_steps(steps: Sequence[Any]) -> Transform:
    """What the fitted steps make of a matrix."""
    return partial(through, [fast_step(step) for step in steps])


def through(transforms: Sequence[Transform], X: Any) -> Any:
    """Apply each in turn."""
    for transform in transforms:
        X = transform(X)
    return X


def first_steps(model: Any) -> Iterator[Any]:
    """The fitted steps that take a model's table: one, or one in each pipeline that it holds."""
    if type(model) is ColumnTransformer:
        yield model
    if type(model) is Pipeline:
        first, *others = steps_of(model)
        yield from [first] if others else first_steps(first)
        return
    held: Any = next((vars(model)[name] for name in _FITTED_MEMBERS if name in vars(model)), [])
    for member in held if isinstance(held, list) else [held]:
        if hasattr(member, "__dict__"):
            yield from first_steps(member)


def known_categories(pipeline: Any) -> dict[str, frozenset[str | None]]:
    """The values of each encoded column that are not unseen: those of training, and missing."""
    known: dict[str, frozenset[str | None]] = {}
    for step in first_steps(pipeline):
        for name, seen in encoded_categories(step):
            known[name] = known.get(name, frozenset([None])).union(seen)
    return known
