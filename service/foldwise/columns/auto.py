"""The rules that make `"preprocessing": "auto"` into a column plan.

Jobs in storage format 0001 have no stored plan, and a spec that is sent again has none either, so
the plan of a released `preprocessing_version` must never change. Put a new rule behind a test of
`version`, and raise `LATEST_PREPROCESSING` if the present one has been released.
"""

import re
from collections import defaultdict
from collections.abc import Sequence
from dataclasses import dataclass, replace
from typing import Any

import numpy as np

from foldwise.columns.steps.imputing import PANDAS_NA
from foldwise.schemas.column_plan import Branch, ColumnPlan
from foldwise.schemas.datasets import Column
from foldwise.schemas.spec import Step

_DENSE_CELLS = 25_000_000  # 200 MB
_MOST_ONE_HOT = 50
_MOST_ONE_HOT_WHEN_LARGE = 10
_MOST_WORDS = 20_000
_DENSE_WORDS = (50, 1000)
_DATE_PARTS = ("year", "month", "day", "day_of_week", "hour")
_USUAL_SPELLING = re.compile(r"(?:(?P<day_first>%d[-/. ]+%m)|%m[-/. ]+%d)[-/. ]+%[Yy]")


@dataclass(frozen=True)
class EstimatorNeeds:
    """What the estimators after the preprocessing can take."""

    sparse: bool
    non_negative: bool


def auto_plan(
    columns: Sequence[Column], rows: int, classes: int, needs: EstimatorNeeds, version: int
) -> ColumnPlan:
    """The plan for these features and training rows. `classes` is 0 for regression.

    Its output is dense while that is small; past that sparse, or narrower if sparse will not do.
    """
    texts = sum(column.type == "text" for column in columns)
    words = int(np.clip(_DENSE_CELLS // (2 * rows * max(texts, 1)), *_DENSE_WORDS))
    most_words = _MOST_WORDS if needs.sparse else words
    rules = _AutoRules(version, classes, needs.non_negative, _MOST_ONE_HOT, most_words)
    width = rules.width(columns)
    # Sparse storage only pays where encoding, not the table itself, makes the width.
    if rows * width > _DENSE_CELLS and width > 3 * len(columns):
        if needs.sparse:
            rules = replace(rules, sparse=True)
        else:
            rules = replace(rules, most_one_hot=_MOST_ONE_HOT_WHEN_LARGE)
    return rules.plan(columns)


@dataclass(frozen=True)
class _AutoRules:
    """Chooses each column's branch and each branch's steps, within limits on the output's width."""

    version: int
    classes: int
    non_negative: bool
    most_one_hot: int
    most_words: int
    sparse: bool = False

    def plan(self, columns: Sequence[Column]) -> ColumnPlan:
        """The branches that these columns need, always in the same order."""
        names, spellings = defaultdict(list), defaultdict(list)
        for column in columns:
            names[self._branch(column)].append(column.name)
            if column.type == "datetime":
                spellings[column.date_format].append(column.name)
        groups = {
            "number": [(self._number(), names["number"])],
            "boolean": [(self._boolean(), names["boolean"])],
            "category": [(self._category(), names["category"])],
            "many_categories": [(self._many_categories(), names["many_categories"])],
            "datetime": [(self._datetime(key), taken) for key, taken in spellings.items()],
            "text": [(self._text(), [name]) for name in names["text"]],
        }
        branches = [
            Branch(name=name if i == 1 else f"{name}_{i}", columns=taken, steps=steps)
            for name, group in groups.items()
            for i, (steps, taken) in enumerate(group, start=1)
            if taken
        ]
        return ColumnPlan(branches=branches, sparse=self.sparse, max_width=self.width(columns))

    def width(self, columns: Sequence[Column]) -> int:
        """No fold's output has more columns than this."""
        return sum(map(self._width, columns))

    def _branch(self, column: Column) -> str:
        many = column.type == "category" and column.distinct > self.most_one_hot
        return "many_categories" if many else column.type

    @property
    def _by_target(self) -> bool:
        """Target encoding gives a column per class, so it only pays while those are few."""
        return self.classes <= self.most_one_hot

    def _width(self, column: Column) -> int:
        by_class = self.classes if self.classes > 2 else 1
        return {
            "category": column.distinct + bool(column.missing),
            "many_categories": by_class if self._by_target else self.most_one_hot,
            "datetime": len(_DATE_PARTS),
            "text": self.most_words,
        }.get(self._branch(column), 1)

    def _scale(self) -> Step:
        if self.non_negative:
            return _step("scale", "MinMaxScaler", clip=True)
        return _step("scale", "StandardScaler")

    def _number(self) -> list[Step]:
        return [_impute("median"), self._scale()]

    def _boolean(self) -> list[Step]:
        return [_step("cast", "ToFloat"), _impute("most_frequent")]

    def _category(self, most: int | None = None) -> list[Step]:
        encode = _step(
            "encode",
            "OneHotEncoder",
            handle_unknown="infrequent_if_exist" if most else "ignore",
            max_categories=most,
            sparse_output=self.sparse,
        )
        return [_impute("constant", fill_value=""), encode]

    def _many_categories(self) -> list[Step]:
        if not self._by_target:
            return self._category(self.most_one_hot)
        target_type = "auto" if self.classes else "continuous"
        encode = _step("encode", "TargetEncoder", cv=5, target_type=target_type)
        return [_impute("constant", fill_value=""), encode, self._scale()]

    def _datetime(self, spelling: str | None) -> list[Step]:
        """Steps that take timestamps, ISO strings, or strings as the uploaded file had them."""
        usual = _USUAL_SPELLING.fullmatch(spelling or "%m/%d/%Y")
        swap = [_step("month_first", "SwapDayAndMonth")] if usual and usual["day_first"] else []
        parse = _step("parse", "ParseDates", format="mixed" if usual else spelling)
        expand = _step("expand", "DateParts", parts=list(_DATE_PARTS))
        return [*swap, parse, expand, *self._number()]

    def _text(self) -> list[Step]:
        # A word for "no text" also keeps the vocabulary of a nearly empty column from being empty.
        impute = _impute("constant", fill_value="_missing_", missing_values=PANDAS_NA)
        vectorize = _step("vectorize", "TfidfVectorizer", max_features=self.most_words)
        return [impute, _step("flatten", "Flatten"), vectorize]


def _step(name: str, estimator: str, **params: Any) -> Step:
    return Step(name=name, estimator=estimator, params=params)


def _impute(strategy: str, **params: Any) -> Step:
    return _step("impute", "SimpleImputer", strategy=strategy, keep_empty_features=True, **params)
