"""Makes a job's CV splits, and checks that each has enough rows, groups and classes."""

from dataclasses import dataclass
from typing import Any

import numpy as np
from sklearn.model_selection import LeaveOneOut, PredefinedSplit

from foldwise.catalogue.labels import list_counts
from foldwise.engine.search_data import Split
from foldwise.errors import Invalid
from foldwise.interrupts import interruptible
from foldwise.problem.definition import Rows
from foldwise.problem.portable.periods import WholePeriods
from foldwise.problem.splits import make_cv, make_splits
from foldwise.schemas.common import Label, Notice
from foldwise.schemas.spec import JobSpec, Splitter

_MOST_SPLITS = 10_000
_MOST_SPLIT_ROWS = 200_000_000  # each split lists every row


@dataclass(frozen=True)
class SplitMinimums:
    """The fewest rows and classes that any of the CV splits has."""

    train_rows: int
    test_rows: int
    test_classes: int = 0  # in one test fold
    rarest: int = 0  # rows of one class in one training fold
    rarest_class: Label | None = None

    def __or__(self, other: "SplitMinimums") -> "SplitMinimums":
        rarer = min(self, other, key=lambda each: each.rarest)
        return SplitMinimums(
            min(self.train_rows, other.train_rows),
            min(self.test_rows, other.test_rows),
            min(self.test_classes, other.test_classes),
            rarer.rarest,
            rarer.rarest_class,
        )


@dataclass(frozen=True, eq=False)
class SplitChecker:
    """Makes and checks splits of the training rows."""

    rows: Rows
    classes: list[Label] | None
    codes: np.ndarray | None  # each row's index in `classes`
    spec: JobSpec

    def splitter(self, cv: Splitter) -> Any:
        """What splits these rows as a resolved `cv` says."""
        return make_cv(cv, self.rows, whole_periods=self.spec.tied_times == "together")

    def split(self, cv: Splitter, field: str, within: np.ndarray | None = None) -> list[Split]:
        """The splits, or a refusal that gives the counts that stand in their way."""
        at = np.arange(len(self.rows.y)) if within is None else within
        self._check_counts(cv, at, field)
        splitter = self.splitter(cv)
        if isinstance(splitter, WholePeriods):
            self._check_periods(splitter.get_n_splits(), at, field)
        if isinstance(splitter, PredefinedSplit):
            _check_effort(splitter.get_n_splits(), len(at), field)
            return self._checked_predefined(make_splits(splitter, self.rows))
        if not isinstance(splitter, LeaveOneOut):
            groups = None if self.rows.groups is None else self.rows.groups[at]
            _check_effort(splitter.get_n_splits(at, None, groups), len(at), field)
        try:
            return make_splits(splitter, self.rows, within)
        except ValueError as error:
            raise Invalid(
                f"{cv.kind} cannot split these {len(at):,} training rows: "
                f"{str(error).rstrip('.')}. Use fewer splits or other sizes.",
                field,
            ) from None

    def minimums(self, splits: list[Split], field: str) -> SplitMinimums:
        """Refuses splits that leave nothing to fit on or to test on."""
        sizes = min(s.train_size for s in splits), min(len(s.test) for s in splits)
        if sizes[0] < 2 or not sizes[1]:
            raise Invalid(
                f"A split has {sizes[0]} rows to fit on and {sizes[1]} to test on, which is too "
                "few. Use more rows, or other folds.",
                field,
            )
        self._check_weights(splits)
        if self.classes is None or self.codes is None:
            return SplitMinimums(*sizes)
        total = least = self._count(slice(None))
        test_classes = len(total)
        for split in interruptible(splits):
            test = self._count(split.test)
            train = total - test if split.listed_train is None else self._count(split.listed_train)
            if np.count_nonzero(train) < 2:
                raise Invalid(
                    "A training fold holds only one class. The training rows have "
                    f"{list_counts(self.classes, total)}. Use stratified or shuffled folds, or "
                    "more rows of the rare classes.",
                    field,
                )
            least, test_classes = (
                np.minimum(least, train),
                min(test_classes, int(np.count_nonzero(test))),
            )
        return SplitMinimums(*sizes, test_classes, int(least.min()), self.classes[least.argmin()])

    def rare_classes(self, cv: Splitter, least: SplitMinimums) -> list[Notice]:
        """Classes that some folds cannot learn or test."""
        if self.classes is None:
            return []
        counts = self._count(slice(None))
        folds = getattr(cv, "n_splits", 2) if "kfold" in cv.kind else 2
        if len(rare := np.flatnonzero(counts < folds)):
            listed = list_counts([self.classes[i] for i in rare], counts[rare])
            message = (
                f"Some classes have too few training rows to be in every fold ({listed}), so the "
                "scores say little about them. Merge or drop them, or add rows."
            )
        elif not least.rarest:
            message = (
                f"A training fold has no rows of class {least.rarest_class!r:.40}, so it can never "
                "predict it. Shuffle or stratify the folds, if the rows allow."
            )
        else:
            return []
        return [Notice(code="rare_classes", message=message)]

    def _count(self, at: np.ndarray | slice) -> np.ndarray:
        assert self.classes is not None and self.codes is not None
        return np.bincount(self.codes[at], minlength=len(self.classes))

    def _check_counts(self, cv: Splitter, at: np.ndarray, field: str) -> None:
        if "kfold" not in cv.kind:
            return
        folds = (cv.model_extra or {})["n_splits"]
        groups = self.rows.groups
        most = len(at) if groups is None else len(np.unique(groups[at]))
        unit = "rows" if groups is None else "groups" if self.spec.groups else "rows that differ"
        if self.spec.groups and self.spec.duplicates == "together":
            unit = "groups that share no duplicate rows"
        if "stratified" in cv.kind and self.classes and (counts := self._count(at)).max() < folds:
            raise Invalid(
                f"{folds} stratified folds need a class with {folds} rows, but the training rows "
                f"have {list_counts(self.classes, counts)}. {_fewer(counts.max())}",
                field,
            )
        if most < folds:
            raise Invalid(
                f"{folds} folds need {folds} training {unit}, but there are {most}. {_fewer(most)}",
                field,
            )

    def _check_periods(self, splits: int, at: np.ndarray, field: str) -> None:
        assert self.rows.periods is not None
        if (count := len(np.unique(self.rows.periods[at]))) <= splits:
            fewer = f"Use {count - 1} splits or fewer, or order" if count > 2 else "Order"
            raise Invalid(
                f"{splits} splits in time need {splits + 1} periods, but the training rows have "
                f"{count} values of {self.spec.order_by!r:.80}, and no cut may fall inside one. "
                f"{fewer} by a finer column.",
                field,
            )

    def _checked_predefined(self, splits: list[Split]) -> list[Split]:
        """Refuses folds that undo what `groups`, `duplicates` or `order_by` asks for."""
        groups, periods = self.rows.groups, self.rows.periods
        for split in (each for each in interruptible(splits) if each.train_size):
            if groups is not None and np.isin(groups[split.test], groups[split.train]).any():
                what, role = ("a group", "groups") if self.spec.groups else ("copies", "duplicates")
                fault = f"puts {what} on both sides of a split"
            elif periods is not None and periods[split.train].max() > periods[split.test].min():
                fault, role = "would fit on later rows to predict earlier ones", "order_by"
            else:
                continue
            raise Invalid(
                f"{self.spec.fold_column!r:.80} {fault}. Change the folds, or leave {role} out.",
                "cv",
            )
        return splits

    def _check_weights(self, splits: list[Split]) -> None:
        weights = self.rows.sample_weight
        tested = (split.test for split in interruptible(splits))
        if weights is not None and not all(weights[test].any() for test in tested):
            raise Invalid(
                "Every row of some test fold has weight 0, so it has no score. Remove the rows "
                "that weigh nothing.",
                "sample_weight",
            )


def _fewer(most: int) -> str:
    return f"Use {most} folds or fewer." if most >= 2 else "Add more rows."


def _check_effort(splits: int, rows: int, field: str) -> None:
    most = min(_MOST_SPLITS, _MOST_SPLIT_ROWS // rows)
    if splits > most:
        raise Invalid(
            f"That makes {splits:,} splits, and the limit for {rows:,} rows is {most:,}. "
            "Use fewer folds or repeats.",
            field,
        )
