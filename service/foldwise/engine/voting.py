"""Fits a voting estimator of whole pipelines member by member, so each can use its fast path."""

from collections.abc import Callable
from typing import Any

from sklearn.ensemble import VotingClassifier, VotingRegressor
from sklearn.pipeline import Pipeline
from sklearn.preprocessing import LabelEncoder
from sklearn.utils import Bunch

from foldwise.engine.capture_warnings import capture_warnings
from foldwise.engine.sweeps.base import ordered_map


def is_vote_of_pipelines(model: Any) -> bool:
    """Whether each member does its own preprocessing."""
    votes = type(model) in (VotingClassifier, VotingRegressor)
    return votes and all(isinstance(member, Pipeline) for _, member in model.estimators)


def fit_vote(vote: Any, y: Any, fit: Callable[[Pipeline, Any], Pipeline], threads: int) -> None:
    """Leave the vote as its own `fit` would, with each member from `fit(pipeline, y)`."""
    if type(vote) is VotingClassifier:  # which gives its members the labels as 0..n-1
        vote.le_ = LabelEncoder().fit(y)
        vote.classes_, y = vote.le_.classes_, vote.le_.transform(y)

    def fit_member(member: Pipeline) -> Pipeline:
        with capture_warnings():  # the search has reported what these fits warn of
            return fit(Pipeline(member.steps), y)

    names, members = zip(*vote.estimators, strict=True)
    vote.estimators_ = list(ordered_map(fit_member, members, threads))
    vote.estimators = list(zip(names, vote.estimators_, strict=True))
    vote.named_estimators_ = Bunch(**dict(vote.estimators))
    if hasattr(vote.estimators_[-1], "feature_names_in_"):
        vote.feature_names_in_ = vote.estimators_[-1].feature_names_in_
