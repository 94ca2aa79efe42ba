"""Follows a candidate's columns through its preprocessing, to find what would fail in a fit."""

import math
from collections.abc import Sequence
from dataclasses import dataclass, field, replace
from typing import TYPE_CHECKING, Any

import joblib
import numpy as np
import pandas as pd
from sklearn import clone
from sklearn.compose import ColumnTransformer
from sklearn.pipeline import FeatureUnion, make_pipeline
from sklearn.utils import get_tags

from foldwise.catalogue.parameters import is_job_function
from foldwise.catalogue.registry import ENTRIES
from foldwise.columns.steps import steps_of
from foldwise.engine.capture_warnings import capture_warnings
from foldwise.engine.search_data import Split
from foldwise.interrupts import checkpoint
from foldwise.problem.checks.rules import RULES, FoldShape, components_wanted, shape_after
from foldwise.schemas.column_plan import ColumnPlan
from foldwise.schemas.datasets import Column

if TYPE_CHECKING:
    from foldwise.problem.definition import Rows

IN_BRANCH = "In the branch"
"""How the reason starts, where a branch is at fault."""

_USUAL_VOCABULARY = 20_000
_SAMPLE_ROWS = 500
_SPLITS_MEASURED = 10
_ENCODERS = ("OneHotEncoder", "OrdinalEncoder", "TargetEncoder")
_CURES = {
    "category": "an encoder, such as OneHotEncoder",
    "text": "a vectorizer, such as TfidfVectorizer",
    "datetime": "a DateParts step",
}


class BranchObstacle(Exception):
    """Why a branch cannot be fitted, with the fix."""


@dataclass(frozen=True)
class _BranchOutput:
    """What a branch's steps so far give."""

    fold: FoldShape
    columns: Sequence[Column] = ()  # while those still hold their own values
    sparse: bool = False

    @property
    def not_numbers(self) -> Column | None:
        return next((column for column in self.columns if column.type in _CURES), None)


@dataclass(frozen=True, eq=False)
class BranchChecker:
    """Checks preprocessing against a job's rows. Only `measured_width` fits anything."""

    columns: Sequence[Column]
    train: "Rows"
    holdout: "Rows | None"
    splits: Sequence[Split]
    _unseen: dict[str, Any] = field(default_factory=dict)
    _widths: dict[tuple[str, int | None], int] = field(default_factory=dict)

    def untouched(self, names: Sequence[str], fold: FoldShape) -> FoldShape:
        """The fold of those columns, as they are."""
        X = self.train.X[list(names)]
        numbers = X.select_dtypes("number")
        least = float(numbers.min().min()) if numbers.shape[1] else math.inf
        parts = (rows.X[list(names)] for rows in (self.train, self.holdout) if rows)
        missing = any(part.isna().any(axis=None) for part in parts)
        return fold._replace(width=len(names), negative=least < 0, least=least, missing=missing)

    def output(self, plan: ColumnPlan, step: ColumnTransformer, fold: FoldShape) -> FoldShape:
        """The fold as `step`, which is the plan with a candidate's settings, hands it on."""
        by_name, shapes = {column.name: column for column in self.columns}, []
        for planned, (name, branch, names) in zip(plan.branches, step.transformers, strict=True):
            if planned.automatic:
                scalers = {each.estimator for each in planned.steps}
                least = -math.inf if "StandardScaler" in scalers else 0.0
                shapes.append(fold._replace(width=0, least=least))
                continue
            start = _BranchOutput(self.untouched(names, fold), [by_name[each] for each in names])
            try:
                shapes.append(self._through(steps_of(branch), names, start))
            except BranchObstacle as obstacle:
                raise BranchObstacle(f"{IN_BRANCH} {name!r:.80}: {obstacle}") from None
        width = plan.max_width + sum(shape.width for shape in shapes)
        too_large = not step.sparse_threshold and fold.rows * width > fold.most_cells
        if (hashed := _hashing_branches(plan)) and too_large:
            raise BranchObstacle(
                f"{IN_BRANCH} {hashed[0]!r:.80}: {width:,} columns are too many to be dense. "
                "Lower n_features, add a TruncatedSVD, or use an estimator for sparse input."
            )
        return fold._replace(
            width=width,
            negative=any(shape.negative for shape in shapes),
            least=min(shape.least for shape in shapes),
            missing=any(shape.missing for shape in shapes),
        )

    def measured_width(self, step: ColumnTransformer, wanted: int) -> int | None:
        """The fewest columns that `step` gives on a split, or None if it gives all those `wanted`.

        A vocabulary, or a fold's categories, can only be counted by fitting. A sample is tried
        first, and is nearly always wide enough.
        """
        key = joblib.hash(step)
        for most in (_SAMPLE_ROWS, None):
            folds = [split.train[:most] for split in self.splits[:_SPLITS_MEASURED]]
            if (key, most) not in self._widths:
                self._widths[key, most] = min(self._width(step, rows) for rows in folds)
            if (width := self._widths[key, most]) >= wanted:
                return None
            if max(map(len, folds)) < _SAMPLE_ROWS:
                break
        return width or None

    def _width(self, step: ColumnTransformer, rows: np.ndarray) -> int:
        X, y = self.train.X.iloc[rows], self.train.y[rows]
        checkpoint()
        with capture_warnings():
            try:
                return clone(step).fit_transform(X, y).shape[1]
            except (ValueError, TypeError):  # which the job's own fits will report
                return 0

    def _through(self, steps: list[Any], names: list[str], output: _BranchOutput) -> FoldShape:
        for at, step in enumerate(steps):
            if at and (wanted := components_wanted(type(step).__name__, vars(step))):
                so_far = ColumnTransformer([("branch", make_pipeline(*steps[:at]), names)])
                width = self.measured_width(so_far, wanted) or max(output.fold.width, wanted)
                output = replace(output, fold=output.fold._replace(width=width))
            output = self._after(step, output)
        if column := output.not_numbers:
            raise BranchObstacle(
                f"{column.name!r} would reach the estimator as a {column.type} column. "
                f"Give it a branch with {_CURES[column.type]}, or exclude it."
            )
        return output.fold

    def _after(self, step: Any, output: _BranchOutput) -> _BranchOutput:
        name, p, fold = type(step).__name__, vars(step), output.fold
        if name == "FunctionTransformer" and (step.func is None or not is_job_function(step)):
            return output  # it changes no value
        if type(step) is FeatureUnion:
            if not output.columns or any(column.type != "datetime" for column in output.columns):
                raise BranchObstacle("DateParts takes only dates. Put it first, on date columns.")
            return _BranchOutput(fold._replace(width=fold.width * len(step.transformer_list)))
        if ENTRIES[name].takes_text:
            return _vectorized(name, p, output)
        _check_input(step, output)
        if name in _ENCODERS and output.columns:
            self._check_known(name, p, output.columns)
        if name in RULES and (reason := RULES[name](name, p, fold)):
            raise BranchObstacle(reason)
        fold = shape_after(name, p, fold)
        if name == "SimpleImputer" and not p["add_indicator"]:
            return _BranchOutput(fold, output.columns, output.sparse)
        if name == "OneHotEncoder" and output.columns:
            fold = fold._replace(width=sum(c.distinct + bool(c.missing) for c in output.columns))
        return _BranchOutput(fold)

    def _check_known(self, name: str, p: dict[str, Any], columns: Sequence[Column]) -> None:
        """Under `handle_unknown="error"`, every scored row's category must be known."""
        if p.get("handle_unknown") != "error":
            return
        for at, column in enumerate(columns):
            if p["categories"] == "auto":
                unseen, where = self._first_unseen(column.name), "only in rows that are scored"
            elif len(p["categories"]) == len(columns) and isinstance(p["categories"][at], list):
                values = self.train.X[column.name].dropna()
                unseen = values[~values.isin(p["categories"][at])].head(1).tolist()
                where = "in the table but not in categories"
            else:
                raise BranchObstacle(f"categories needs a list for each of {len(columns)} columns.")
            if unseen:
                fix = '"ignore"'
                if name == "OrdinalEncoder":
                    fix = '"use_encoded_value" and "unknown_value": -1'
                raise BranchObstacle(
                    f"{unseen[0]!r:.80} of {column.name!r} is {where}, which {name} refuses. "
                    f'Set "handle_unknown": {fix} in its params.'
                )

    def _first_unseen(self, name: str) -> list[Any]:
        if name not in self._unseen:
            parts = [rows.X[name] for rows in (self.train, self.holdout) if rows]
            codes, values = pd.factorize(pd.concat(parts))
            held = np.arange(len(self.train.y), len(codes))
            pairs = [(split.train, split.test) for split in self.splits[:_SPLITS_MEASURED]]
            pairs.append((np.arange(len(self.train.y)), held))
            new = np.concatenate([np.setdiff1d(codes[b], codes[a]) for a, b in pairs])
            self._unseen[name] = values[new[new >= 0][:1]].tolist()
        return self._unseen[name]


def _hashing_branches(plan: ColumnPlan) -> list[str]:
    return [b.name for b in plan.branches if any("Hashing" in s.estimator for s in b.steps)]


def _check_input(step: Any, output: _BranchOutput) -> None:
    name, column = type(step).__name__, output.not_numbers
    takes_strings = name in (*_ENCODERS, "MissingIndicator", "SimpleImputer")
    if column and (column.type == "datetime" or not takes_strings):
        raise BranchObstacle(
            f"{name} cannot take {column.name!r}, a {column.type} column. "
            f"Put {_CURES[column.type]} before it, or move that column to another branch."
        )
    if name == "SimpleImputer":
        _check_imputer(step, column)
    elif output.fold.missing and name != "FunctionTransformer":
        if not get_tags(step).input_tags.allow_nan:
            raise BranchObstacle(f"{name} cannot take missing values. Put a SimpleImputer first.")
    elif output.sparse and not get_tags(step).input_tags.sparse:
        raise BranchObstacle(
            f"{name} cannot take a vectorizer's sparse output. Put a TruncatedSVD before it."
        )


def _check_imputer(step: Any, strings: Column | None) -> None:
    if strings and step.strategy in ("mean", "median"):
        raise BranchObstacle(
            f"{strings.name!r} is a {strings.type} column, which has no {step.strategy}. "
            'Set "strategy" to "most_frequent" or "constant".'
        )
    fill = step.fill_value if step.strategy == "constant" else None
    if fill is not None and isinstance(fill, str) != bool(strings):
        kind = "a string" if strings else "a number"
        raise BranchObstacle(f"fill_value must be {kind}, like the columns that it fills.")


def _vectorized(name: str, p: dict[str, Any], output: _BranchOutput) -> _BranchOutput:
    if [column.type for column in output.columns] not in (["text"], ["category"]):
        raise BranchObstacle(f"{name} takes one column of text. Give each such column a branch.")
    if output.fold.missing:
        raise BranchObstacle(
            f"{name} cannot take missing values. Put a SimpleImputer first, with "
            '{"strategy": "constant", "fill_value": ""}.'
        )
    width = p.get("n_features") or p.get("max_features") or _USUAL_VOCABULARY
    fold = output.fold._replace(width=width, negative=bool(p.get("alternate_sign")), least=0.0)
    return _BranchOutput(fold, sparse=True)
