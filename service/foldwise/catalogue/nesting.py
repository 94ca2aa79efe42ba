"""Finds the estimators inside an estimator, and wraps XGBoost so that it takes any labels."""

from collections.abc import Iterator
from typing import Any

from sklearn.ensemble import VotingClassifier

from foldwise.catalogue.parameters import NESTED

_MEMBER_LISTS = ("steps", "transformers", "transformer_list", "estimators")
XGBOOST = "xgboost"


def members(estimator: Any) -> dict[str, Any]:
    """The named members of a pipeline, column transformer, union or ensemble."""
    lists = (getattr(estimator, name, ()) for name in _MEMBER_LISTS)
    return {member[0]: member[1] for listed in lists for member in listed}


def children(estimator: Any) -> dict[str, Any]:
    """What `name__...` can lead into: members, and parameters that hold an estimator."""
    held = {name: getattr(estimator, name) for name in NESTED if hasattr(estimator, name)}
    return held | members(estimator)


def walk(estimator: Any, path: str) -> Iterator[tuple[str, Any]]:
    """The estimator and all those inside it, each with its key."""
    if hasattr(estimator, "fit"):
        yield path, estimator
        for name, child in children(estimator).items():
            yield from walk(child, f"{path}__{name}")


def with_own_labels(booster: Any) -> VotingClassifier:
    """XGBoost takes only the labels 0..n-1. A vote of one translates, and is a stock class."""
    return VotingClassifier([(XGBOOST, booster)], voting="soft")


def translates_labels(estimator: Any) -> bool:
    """Whether `with_own_labels` made this."""
    return isinstance(estimator, VotingClassifier) and list(members(estimator)) == [XGBOOST]
