"""Turns the column names in an estimator's parameters into positions in its input."""

from collections.abc import Mapping
from dataclasses import dataclass
from typing import Any

from foldwise.errors import Invalid, did_you_mean
from foldwise.schemas.common import Params
from foldwise.schemas.datasets import Column

MONOTONIC = ("monotonic_cst", "monotone_constraints")
MOST_CATEGORIES = 255  # that histogram boosting takes in one column


@dataclass(frozen=True)
class ColumnLayout:
    """Where a job's features stand in the matrix that its estimator gets."""

    features: Mapping[str, Column]
    positions: Mapping[str, int]  # of those that arrive as one column, in the order of their values
    width: int | None  # None if it differs from fold to fold
    categories: tuple[int, ...] = ()  # the positions that the estimator must treat as categories

    def category_arguments(self, package: str) -> Params:
        """The constructor arguments that tell LightGBM or XGBoost which columns are categories."""
        if self.categories and package == "lightgbm":
            # Under this alias it is a parameter. `categorical_feature` belongs to `fit`.
            return {"categorical_column": list(self.categories)}
        if self.categories and package == "xgboost":
            types = ["c" if at in self.categories else "q" for at in range(self.width or 0)]
            return {"enable_categorical": True, "feature_types": types}
        return {}

    def categorical_features(self, given: Any, field: str) -> Any:
        """The positions of the named columns, and of those that are categories anyway."""
        names = given if isinstance(given, list) else []
        if not all(isinstance(name, str) for name in names):
            return given  # positions or a mask, as scikit-learn takes them
        positions = set(self.categories)
        for name in names:
            column = self._feature(name, field)
            if column.type == "category" and name not in self.positions:
                continue  # the preprocessing has encoded it
            if column.distinct > MOST_CATEGORIES:
                raise Invalid(
                    f"{name!r} has {column.distinct:,} values, and histogram boosting takes "
                    f"{MOST_CATEGORIES} categories. Give it a branch with a TargetEncoder.",
                    field,
                )
            positions.add(self._position(name, field))
        return sorted(positions) or (None if given == [] else given)

    def monotonic(self, given: Any, field: str) -> list[int]:
        """A direction for each input column, from an object of column names, or from a list."""
        directions = list(given.values()) if isinstance(given, dict) else given
        if not all(type(each) is int and abs(each) <= 1 for each in directions):
            raise Invalid('A direction is 1, -1 or 0, as in {"age": 1, "debt": -1}.', field)
        if not isinstance(given, dict):
            if self.width not in (None, len(given)):
                fix = 'Name the columns instead, as in {"age": 1}.'
                raise Invalid(f"The estimator gets {self.width} columns. {fix}", field)
            return given
        by_position = {self._position(name, field): each for name, each in given.items()}
        for name in given:
            if given[name] and self.positions[name] in self.categories:
                raise Invalid(
                    f"{name!r} holds categories, which have no order. Take it out.", field
                )
        if self.width is None:
            raise Invalid(
                "Constraints by name need the same number of columns in every fold, which text and "
                "one-hot encoding do not give. Exclude the text, and use OrdinalEncoder or "
                "TargetEncoder in branches.",
                field,
            )
        return [by_position.get(at, 0) for at in range(self.width)]

    def _feature(self, name: str, field: str) -> Column:
        if name not in self.features:
            hint = did_you_mean(name, self.features)
            raise Invalid(f"{name!r:.80} is not one of the job's features.{hint}", field)
        return self.features[name]

    def _position(self, name: str, field: str) -> int:
        column = self._feature(name, field)
        if name in self.positions:
            return self.positions[name]
        if column.type not in ("number", "boolean"):
            raise Invalid(f"{name!r} is a {column.type} column, not a number. Take it out.", field)
        raise Invalid(
            f"{name!r} does not reach the estimator as one column in a fixed place. Give it only "
            "imputers and scalers, in a branch that comes before any one-hot encoding or text.",
            field,
        )
