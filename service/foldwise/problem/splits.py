"""Splitters from a job's `cv`, and the splits that they make."""

import inspect
import warnings
from dataclasses import dataclass
from typing import Any

import numpy as np
from sklearn import model_selection

from foldwise.catalogue.labels import codes_of
from foldwise.engine.search_data import Split
from foldwise.errors import Invalid, did_you_mean
from foldwise.interrupts import interruptible
from foldwise.problem.definition import Rows
from foldwise.problem.portable.copies import CopiesTogether
from foldwise.problem.portable.periods import WholePeriods
from foldwise.schemas.spec import Splitter

SPLITTERS = {
    "kfold": model_selection.KFold,
    "stratified_kfold": model_selection.StratifiedKFold,
    "repeated_kfold": model_selection.RepeatedKFold,
    "repeated_stratified_kfold": model_selection.RepeatedStratifiedKFold,
    "leave_one_out": model_selection.LeaveOneOut,
    "shuffle_split": model_selection.ShuffleSplit,
    "stratified_shuffle_split": model_selection.StratifiedShuffleSplit,
    "group_kfold": model_selection.GroupKFold,
    "stratified_group_kfold": model_selection.StratifiedGroupKFold,
    "leave_one_group_out": model_selection.LeaveOneGroupOut,
    "time_series": model_selection.TimeSeriesSplit,
}
# StratifiedGroupKFold places one group at a time, and among this many chance balances the classes.
_MOST_GROUPS_TO_STRATIFY = 500
_LEAST = {"n_splits": 2, "n_repeats": 1, "random_state": 0, "gap": 0, "max_train_size": 1}

# A job reports rare classes itself, by name.
warnings.filterwarnings("ignore", "The least populated class in y has only", UserWarning)


@dataclass(frozen=True)
class RowStructure:
    """The classes, groups and time order that a CV splitter has to respect."""

    classifying: bool
    groups: int | None  # how many there are
    ordered: bool
    shuffled: bool  # by the hold-out, already
    seed: int


def resolve_cv(cv: int | Splitter, structure: RowStructure, field: str) -> Splitter:
    """The splitter with all its arguments spelt out."""
    if isinstance(cv, int):
        cv = Splitter.model_validate({"kind": _kind_for(structure), "n_splits": cv})
    if cv.kind == "predefined":
        return cv  # which `read_folds` has resolved; its splits are checked once they are made
    _check_kind(cv.kind, structure, field)
    given = cv.model_extra or {}
    parameters = inspect.signature(SPLITTERS[cv.kind]).parameters
    arguments = {name: each.default for name, each in parameters.items()}
    for name, value in given.items():
        _check_argument(cv.kind, name, value, arguments, f"{field}.{name}")
    arguments |= given
    if "shuffle" in arguments and "shuffle" not in given:
        arguments["shuffle"] = not structure.shuffled or given.get("random_state") is not None
    if not arguments.get("shuffle", True):
        arguments["random_state"] = None
    elif arguments.get("random_state", 0) is None:
        arguments["random_state"] = structure.seed
    return Splitter(kind=cv.kind, **arguments)


def make_cv(cv: Splitter, rows: Rows, whole_periods: bool) -> Any:
    """The splitter of a resolved `cv`: the stock one, unless these rows have copies or ties."""
    if cv.kind == "predefined":
        return model_selection.PredefinedSplit(rows.folds)
    stock = SPLITTERS[cv.kind](**cv.model_extra or {})
    if whole_periods and rows.periods is not None and not np.diff(rows.periods).all():
        return WholePeriods(stock)
    return CopiesTogether(stock) if rows.groups is not None and "group" not in cv.kind else stock


def make_splits(cv: Any, rows: Rows, within: np.ndarray | None = None) -> list[Split]:
    """The splits of all the rows, or of those at `within`, as positions among all the rows."""
    total = len(rows.y)
    if within is None and isinstance(cv, model_selection.LeaveOneOut):
        return [Split(test, total) for test in np.arange(total).reshape(-1, 1)]
    at = np.arange(total) if within is None else np.asarray(within)
    y = codes_of(rows.y[at]) if "Stratified" in type(getattr(cv, "splitter", cv)).__name__ else None
    reads_units = "Group" in type(cv).__name__ or isinstance(cv, CopiesTogether | WholePeriods)
    units = codes_of(rows.units[at]) if reads_units and rows.units is not None else None
    cuts = interruptible(cv.split(at, y, units))
    return [Split.of(at[train], at[test], total) for train, test in cuts]


def _kind_for(structure: RowStructure) -> str:
    if structure.ordered:
        return "time_series"
    if structure.groups is None:
        return "stratified_kfold" if structure.classifying else "kfold"
    stratify = structure.classifying and structure.groups <= _MOST_GROUPS_TO_STRATIFY
    return "stratified_group_kfold" if stratify else "group_kfold"


def _check_kind(kind: str, structure: RowStructure, field: str) -> None:
    if "stratified" in kind and not structure.classifying:
        plain = kind.replace("stratified_", "")
        raise Invalid(f"{kind} balances classes, and a regression has none. Use {plain}.", field)
    if "group" in kind and structure.groups is None:
        raise Invalid(f"{kind} needs to know the groups. Name their column in groups.", field)
    if "group" not in kind and structure.groups is not None:
        raise Invalid(
            f"{kind} would put rows of one group on both sides of a split. Use a number of folds, "
            "group_kfold, stratified_group_kfold or leave_one_group_out, or leave groups out.",
            field,
        )
    if kind != "time_series" and structure.ordered:
        raise Invalid(
            f"The rows are in time order, and {kind} would fit on later rows to predict earlier "
            "ones. Use a number of folds or time_series, or leave order_by out.",
            field,
        )


def _check_argument(kind: str, name: str, value: Any, defaults: dict[str, Any], field: str) -> None:
    if name not in defaults:
        hint = did_you_mean(name, defaults) or " It takes none."
        raise Invalid(f"{kind} has no argument {name!r:.80}.{hint}", field)
    if value is None and defaults[name] is None:
        return
    if name == "shuffle":
        if not isinstance(value, bool):
            raise Invalid("shuffle takes true or false.", field)
        return
    drawn = "shuffle_split" in kind
    least = 1 if drawn and name == "n_splits" else _LEAST.get(name, 1)
    takes_share = drawn and name.endswith("_size")
    is_share = takes_share and isinstance(value, float) and 0 < value < 1
    if not is_share and not (type(value) is int and least <= value < 2**32):
        share = "a share between 0 and 1, or " if takes_share else ""
        raise Invalid(
            f"{name} cannot be {value!r:.80}. It takes {share}a whole number from {least} up to "
            "2^32.",
            field,
        )
