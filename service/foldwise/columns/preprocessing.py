"""`"preprocessing": "auto"`: one small pipeline of stock transformers for each type of column."""

import re
from collections import defaultdict
from collections.abc import Sequence
from dataclasses import dataclass
from operator import attrgetter, methodcaller
from typing import Any

import numpy as np
import pandas as pd
from sklearn.compose import ColumnTransformer
from sklearn.feature_extraction.text import TfidfVectorizer
from sklearn.impute import SimpleImputer
from sklearn.pipeline import FeatureUnion, Pipeline
from sklearn.preprocessing import FunctionTransformer, MinMaxScaler, OneHotEncoder, StandardScaler

from foldwise.catalogue.build import Builder
from foldwise.schemas.datasets import Column

_DENSE_CELLS = 25_000_000  # 200 MB
_MOST_ONE_HOT = 50
_MOST_ONE_HOT_WHEN_LARGE = 10
_MOST_WORDS = 20_000
_DENSE_WORDS = (50, 1000)
_DATE_PARTS = ("year", "month", "day", "day_of_week", "hour")
_USUAL_SPELLING = re.compile(r"(?:(?P<day_first>%d[-/. ]+%m)|%m[-/. ]+%d)[-/. ]+%[Yy]")
_DAY_AND_MONTH = r"^\s*(\d\d?)[-/.] ?(\d\d?)[-/.] ?"

Steps = list[tuple[str, Any]]


@dataclass(frozen=True)
class Needs:
    """What the estimators after the preprocessing can take."""

    sparse: bool
    non_negative: bool


@dataclass(frozen=True)
class Encoding:
    """How wide the output may grow."""

    most_one_hot: int
    most_words: int
    classes: int
    sparse: bool = False

    def width(self, columns: Sequence[Column]) -> int:
        """No fold's output has more columns than this."""
        return sum(map(self._width, columns))

    def branch(self, column: Column) -> str:
        """The name of the pipeline that takes this column."""
        many = column.type == "category" and column.distinct > self.most_one_hot
        return "many_categories" if many else column.type

    @property
    def by_target(self) -> bool:
        """Target encoding gives a column per class, so it only pays while those are few."""
        return self.classes <= self.most_one_hot

    def _width(self, column: Column) -> int:
        by_class = self.classes if self.classes > 2 else 1
        return {
            "category": column.distinct + bool(column.missing),
            "many_categories": by_class if self.by_target else self.most_one_hot,
            "datetime": len(_DATE_PARTS),
            "text": self.most_words,
        }.get(self.branch(column), 1)


def choose_encoding(columns: Sequence[Column], rows: int, classes: int, needs: Needs) -> Encoding:
    """Dense while that is small; past that sparse, or narrower if sparse will not do."""
    texts = sum(column.type == "text" for column in columns)
    share = _DENSE_CELLS // (2 * rows * max(texts, 1))
    words = int(np.clip(share, *_DENSE_WORDS))
    full = Encoding(_MOST_ONE_HOT, _MOST_WORDS if needs.sparse else words, classes)
    width = full.width(columns)
    # Sparse storage only pays where encoding, not the table itself, makes the width.
    if rows * width <= _DENSE_CELLS or width <= 3 * len(columns):
        return full
    if needs.sparse:
        return Encoding(_MOST_ONE_HOT, _MOST_WORDS, classes, sparse=True)
    return Encoding(_MOST_ONE_HOT_WHEN_LARGE, words, classes)


@dataclass(frozen=True)
class Preprocessing:
    """Builds the `preprocessing` step of one job."""

    encoding: Encoding
    non_negative: bool
    builder: Builder

    def build(self, columns: Sequence[Column]) -> ColumnTransformer:
        """The branches that these columns need, always in the same order."""
        branches = {
            "number": self._number,
            "boolean": self._boolean,
            "category": self._category,
            "many_categories": self._many_categories,
        }
        names = defaultdict(list)
        for column in columns:
            names[self.encoding.branch(column)].append(column.name)
        parts = [
            (key, Pipeline(make()), names[key]) for key, make in branches.items() if names[key]
        ]
        spellings = defaultdict(list)
        for column in columns:
            if column.type == "datetime":
                spellings[column.date_format].append(column.name)
        parts += _numbered("datetime", [(self._datetime(k), v) for k, v in spellings.items()])
        parts += _numbered("text", [(self._text(), [name]) for name in names["text"]])
        return ColumnTransformer(parts, sparse_threshold=float(self.encoding.sparse))

    def _scale(self) -> tuple[str, Any]:
        return "scale", MinMaxScaler(clip=True) if self.non_negative else StandardScaler()

    def _number(self) -> Steps:
        impute = SimpleImputer(strategy="median", keep_empty_features=True)
        return [("impute", impute), self._scale()]

    def _boolean(self) -> Steps:
        impute = SimpleImputer(strategy="most_frequent", keep_empty_features=True)
        return [("cast", _apply(methodcaller("astype", "float64"))), ("impute", impute)]

    def _category(self, most: int | None = None) -> Steps:
        encode = OneHotEncoder(
            handle_unknown="infrequent_if_exist" if most else "ignore",
            max_categories=most,
            sparse_output=self.encoding.sparse,
        )
        return [_fill(""), ("encode", encode)]

    def _many_categories(self) -> Steps:
        if not self.encoding.by_target:
            return self._category(self.encoding.most_one_hot)
        encode = self.builder.estimator("TargetEncoder", {}, "transformer", "preprocessing")
        return [_fill(""), ("encode", encode), self._scale()]

    def _datetime(self, spelling: str | None) -> Steps:
        parts = [
            (part, _apply(pd.DataFrame.apply, func=attrgetter(f"dt.{part}")))
            for part in _DATE_PARTS
        ]
        return [*_parse_dates(spelling), ("expand", FeatureUnion(parts)), *self._number()]

    def _text(self) -> Steps:
        vectorize = TfidfVectorizer(max_features=self.encoding.most_words)
        # A word for "no text" also keeps the vocabulary of a nearly empty column from being empty.
        impute = _fill("_missing_", missing_values=pd.NA)  # which matches None as well as NaN
        return [impute, ("flatten", _apply(np.ravel)), ("vectorize", vectorize)]


def _parse_dates(spelling: str | None) -> Steps:
    """Steps that take timestamps, ISO strings, or strings as the uploaded file had them."""
    usual = _USUAL_SPELLING.fullmatch(spelling or "%m/%d/%Y")
    reading = {"format": "mixed" if usual else spelling, "utc": True}
    parse = ("parse", _apply(pd.DataFrame.apply, func=pd.to_datetime, **reading))
    if not usual or not usual["day_first"]:
        return [parse]
    # pandas' own `dayfirst` would also swap the day and month of an ISO date.
    swap = _apply(pd.DataFrame.replace, regex=_DAY_AND_MONTH, value=r"\2/\1/")
    return [("month_first", swap), parse]


def _numbered(name: str, branches: list[tuple[Steps, list[str]]]) -> list[Any]:
    return [
        (name if i == 1 else f"{name}_{i}", Pipeline(steps), columns)
        for i, (steps, columns) in enumerate(branches, start=1)
    ]


def _fill(value: str, **more: Any) -> tuple[str, SimpleImputer]:
    return "impute", SimpleImputer(
        strategy="constant", fill_value=value, keep_empty_features=True, **more
    )


def _apply(function: Any, /, **arguments: Any) -> FunctionTransformer:
    return FunctionTransformer(function, kw_args=arguments or None, feature_names_out="one-to-one")
