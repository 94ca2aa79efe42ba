"""Traces each column of an estimator's input back to the user's column that it was made from."""

from collections.abc import Sequence
from typing import Any

import numpy as np
from sklearn.compose import ColumnTransformer

from foldwise.columns.steps import steps_of
from foldwise.columns.steps.kind import require
from foldwise.engine.fast_paths import FastPathUnavailable

_COLUMN_BY_COLUMN = {
    *("StandardScaler", "MinMaxScaler", "MaxAbsScaler", "RobustScaler", "Binarizer"),
    *("PowerTransformer", "QuantileTransformer", "OrdinalEncoder", "FunctionTransformer"),
}


def sources_of(steps: Sequence[Any], names: Sequence[str]) -> np.ndarray:
    """For each column that the fitted steps give, its source's position in `names`.

    Raises `FastPathUnavailable` if a step, such as PCA, mixes columns.
    """
    if not steps or not isinstance(steps[0], ColumnTransformer):
        return _through(steps, np.arange(len(names)))
    first, *others = steps
    places, parts = {name: at for at, name in enumerate(names)}, []
    for name, branch, columns in first.transformers_:
        output = first.output_indices_[name]
        if width := output.stop - output.start:
            taken = np.array([places[column] for column in columns])
            parts.append(taken.repeat(width) if len(taken) == 1 else _through([branch], taken))
            require(len(parts[-1]) == width)
    return _through(others, np.concatenate(parts))


def _through(steps: Sequence[Any], sources: np.ndarray) -> np.ndarray:
    for step in (each for outer in steps for each in steps_of(outer)):
        match type(step).__name__:
            case name if name in _COLUMN_BY_COLUMN:
                continue
            case "SimpleImputer":
                empty = np.array([each != each for each in step.statistics_.tolist()])
                kept = sources if step.keep_empty_features else sources[~empty]
                flagged = step.indicator_.features_ if step.add_indicator else []
                sources = np.concatenate([kept, sources[flagged]])
            case "OneHotEncoder":
                sources = sources.repeat(step._n_features_outs)
            case "TargetEncoder" | "SplineTransformer":
                sources = sources.repeat(len(step.get_feature_names_out()) // len(sources))
            case "KBinsDiscretizer":
                sources = sources.repeat(1 if step.encode == "ordinal" else step.n_bins_)
            case "FeatureUnion":
                members = [member for _, member in step.transformer_list]
                sources = np.concatenate([_through([member], sources) for member in members])
            case _ if hasattr(step, "get_support"):
                sources = sources[step.get_support()]
            case _:
                raise FastPathUnavailable
    return sources
