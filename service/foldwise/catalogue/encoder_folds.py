"""The folds with which a `TargetEncoder` keeps a row's own target out of its encoding."""

from typing import Literal

from pydantic import Field, ValidationError
from sklearn.model_selection import KFold, StratifiedKFold

from foldwise.errors import Invalid
from foldwise.schemas.common import Input, Params, Task


class _EncoderFolds(Input):
    """A splitter, written as a job's `cv` is."""

    kind: Literal["kfold", "stratified_kfold"]
    n_splits: int = Field(5, ge=2)
    shuffle: bool = False
    random_state: int | None = Field(None, ge=0, lt=2**32)


def encoder_folds(
    cv: int | Params, stratifies: bool, task: Task, seed: int, field: str
) -> KFold | StratifiedKFold:
    """The splitter for a number of folds, which are shuffled, or for a splitter's description."""
    if isinstance(cv, int):
        cv = {
            "kind": "stratified_kfold" if stratifies else "kfold",
            "n_splits": cv,
            "shuffle": True,
        }
    try:
        folds = _EncoderFolds.model_validate(cv)
    except ValidationError:
        raise Invalid(
            'cv takes a number of folds, or {"kind": "kfold" or "stratified_kfold", '
            '"n_splits": 5, "shuffle": true, "random_state": 0}.',
            field,
        ) from None
    if folds.kind != "kfold" and task == "regression":
        raise Invalid('A regression cannot be stratified. Use "kind": "kfold".', field)
    shuffle = folds.shuffle or folds.random_state is not None
    state = seed if folds.random_state is None else folds.random_state
    splitter = KFold if folds.kind == "kfold" else StratifiedKFold
    return splitter(folds.n_splits, shuffle=shuffle, random_state=state if shuffle else None)
