"""The rules that make `"preprocessing": "auto"` into a column plan.

Jobs in storage format 0001 have no stored plan, and a spec that is sent again has none either, so
the plan of a released `preprocessing_version` must never change. Put a new rule behind a test of
`version`, and raise `LATEST_PREPROCESSING` if the present one has been released.
"""

from collections import defaultdict
from collections.abc import Collection, Sequence
from dataclasses import dataclass, replace
from typing import Any

import numpy as np

from foldwise.catalogue.layout import MOST_CATEGORIES
from foldwise.columns.steps.dates import USUAL_DATE_PARTS
from foldwise.columns.steps.encoding import NAN
from foldwise.columns.steps.imputing import PANDAS_NA
from foldwise.columns.words import WORD
from foldwise.schemas.column_plan import Branch, ColumnPlan
from foldwise.schemas.datasets import Column
from foldwise.schemas.spec import Step
from foldwise.tables.dates import USUAL_FORMAT

_DENSE_CELLS = 25_000_000  # 200 MB
_MOST_ONE_HOT = 50
_MOST_ONE_HOT_WHEN_LARGE = 10
_MOST_WORDS = 20_000
_DENSE_WORDS = (50, 1000)
_GAPS_FOR_A_VARIANCE = 10  # in each class


@dataclass(frozen=True)
class EstimatorNeeds:
    """What the estimators after the preprocessing can take."""

    sparse: bool
    non_negative: bool
    native: bool = False  # takes missing values, and categories as codes
    most_categories: int = MOST_CATEGORIES  # in one column of codes
    categories: frozenset[str] = frozenset()  # the columns that the job names as categories
    fixed_width: bool = False  # a parameter needs the same columns in every fold
    by_position: bool = False  # a parameter counts columns, so none may be added or moved
    class_variances: bool = False  # a column that is constant in one class outweighs all others


@dataclass(frozen=True)
class TableFacts:
    """What the rules know of the training rows, besides the columns' own descriptions."""

    rows: int
    classes: int  # 0 for regression
    ids: Collection[str] = ()  # only whether these have a value is of use
    unspaced: Collection[str] = ()  # texts with no spaces between their words


def auto_plan(
    columns: Sequence[Column], facts: TableFacts, needs: EstimatorNeeds, version: int
) -> ColumnPlan:
    """The plan for these features.

    Its output is dense while that is small; past that sparse, or narrower if sparse will not do.
    """
    rows, texts = facts.rows, sum(column.type == "text" for column in columns)
    words = int(np.clip(_DENSE_CELLS // (2 * rows * max(texts, 1)), *_DENSE_WORDS))
    most_words = _MOST_WORDS if needs.sparse else words
    rules = _AutoRules(version, facts, needs, _MOST_ONE_HOT, most_words)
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
    facts: TableFacts
    needs: EstimatorNeeds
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
        flagged = [column.name for column in columns if self._is_flagged(column)]
        # Branches of a fixed width come first, so that parameters can name their columns.
        groups = {
            "number": [(self._number(), names["number"])],
            "boolean": [(self._boolean(), names["boolean"])],
            "category": [(self._category(), names["category"])],
            "many_categories": [(self._many_categories(), names["many_categories"])],
            "datetime": [(self._datetime(key), taken) for key, taken in spellings.items()],
            "text": [(self._text(name), [name]) for name in names["text"]],
            "missing": [([_step("flag", "IsMissing"), _step("cast", "ToMatrix")], flagged)],
        }
        branches = [
            Branch(name=name if i == 1 else f"{name}_{i}", columns=taken, steps=steps)
            for name, group in groups.items()
            for i, (steps, taken) in enumerate(group, start=1)
            if taken
        ]
        return ColumnPlan(
            branches=branches,
            sparse_threshold=float(self.sparse),
            max_width=self.width(columns),
            native_categories=names["category"] if self.needs.native else [],
        )

    def width(self, columns: Sequence[Column]) -> int:
        """No fold's output has more columns than this."""
        return sum(map(self._width, columns)) + sum(map(self._is_flagged, columns))

    def _branch(self, column: Column) -> str:
        if column.name in self.facts.ids:
            return "ids"
        many = column.type == "category" and column.distinct > self._most_values(column)
        return "many_categories" if many else column.type

    def _most_values(self, column: Column) -> int:
        """How many values a column of the `category` branch may have."""
        if not self.needs.native:
            return 0 if self.needs.fixed_width and self.version >= 2 else self.most_one_hot
        most = self.needs.most_categories - bool(column.missing)
        return most if column.name in self.needs.categories else min(most, _MOST_ONE_HOT)

    def _is_flagged(self, column: Column) -> bool:
        """Whether the column gets another beside it that says where its values are missing.

        Categories and texts keep their gaps as a value of their own, and boosters keep NaN.
        """
        if self.version < 2 or not column.missing or self.needs.by_position:
            return False
        if (
            self.needs.class_variances
            and column.missing < _GAPS_FOR_A_VARIANCE * self.facts.classes
        ):
            return False
        if column.name in self.facts.ids:
            return True
        loses_gaps = not self.needs.native or column.distinct == 1
        return loses_gaps and column.type in ("number", "boolean", "datetime")

    @property
    def _by_target(self) -> bool:
        """Target encoding gives a column per class, so it only pays while those are few."""
        return self.facts.classes <= self.most_one_hot

    def _width(self, column: Column) -> int:
        by_class = self.facts.classes if self.facts.classes > 2 else 1
        return {
            "ids": 0,
            "category": 1 if self.needs.native else column.distinct + bool(column.missing),
            "many_categories": by_class if self._by_target else self.most_one_hot,
            "datetime": len(USUAL_DATE_PARTS),
            "text": self.most_words,
        }.get(self._branch(column), 1)

    def _scale(self) -> Step:
        if self.needs.non_negative:
            return _step("scale", "MinMaxScaler", clip=True)
        return _step("scale", "StandardScaler")

    def _number(self) -> list[Step]:
        return [] if self.needs.native else [_impute("median"), self._scale()]

    def _boolean(self) -> list[Step]:
        cast = _step("cast", "ToFloat")
        return [cast] if self.needs.native else [cast, _impute("most_frequent")]

    def _category(self) -> list[Step]:
        if not self.needs.native:
            return self._one_hot()
        unknown = {"handle_unknown": "use_encoded_value", "unknown_value": NAN}
        return [_impute("constant", fill_value=""), _step("encode", "OrdinalEncoder", **unknown)]

    def _one_hot(self, most: int | None = None) -> list[Step]:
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
            return self._one_hot(self.most_one_hot)
        target_type = "auto" if self.facts.classes else "continuous"
        encode = _step("encode", "TargetEncoder", cv=5, target_type=target_type)
        return [_impute("constant", fill_value=""), encode, self._scale()]

    def _datetime(self, spelling: str | None) -> list[Step]:
        expand = _step("expand", "DateParts", parts=list(USUAL_DATE_PARTS))
        if self.version >= 2:
            return [expand, *self._number()]
        # These also take ISO strings, and strings as the uploaded file had them.
        usual = USUAL_FORMAT.fullmatch(spelling or "%m/%d/%Y")
        swap = [_step("month_first", "SwapDayAndMonth")] if usual and usual["day_first"] else []
        parse = _step("parse", "ParseDates", format="mixed" if usual else spelling)
        return [*swap, parse, expand, *self._number()]

    def _text(self, name: str) -> list[Step]:
        # A word for "no text" also keeps the vocabulary of a nearly empty column from being empty.
        impute = _impute("constant", fill_value="_missing_", missing_values=PANDAS_NA)
        words: dict[str, Any] = {"max_features": self.most_words}
        if self.version >= 2:
            words["token_pattern"] = WORD
            words |= {"ngram_range": [1, 2]} if name in self.facts.unspaced else {}
        vectorize = _step("vectorize", "TfidfVectorizer", **words)
        return [impute, _step("flatten", "Flatten"), vectorize]


def _step(name: str, estimator: str, **params: Any) -> Step:
    return Step(name=name, estimator=estimator, params=params)


def _impute(strategy: str, **params: Any) -> Step:
    return _step("impute", "SimpleImputer", strategy=strategy, keep_empty_features=True, **params)
