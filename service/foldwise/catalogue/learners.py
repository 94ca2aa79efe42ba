"""The estimators among which `"estimator": "auto"` chooses, and how a blend of them is written."""

from collections.abc import Mapping
from typing import Any, NamedTuple

from foldwise.schemas.common import Params, Task
from foldwise.schemas.spec import Family


class Learner(NamedTuple):
    """One algorithm, as a classifier and as a regressor."""

    family: Family
    classifier: str
    regressor: str

    def model(self, task: Task, params: Params) -> Params:
        """The value of `model` in a candidate that has these parameters."""
        name = self.classifier if task == "classification" else self.regressor
        model = {"estimator": name, "params": params}
        if name == "SVC":  # a blend needs probabilities
            calibrated = {"estimator": model, "ensemble": False, "cv": 3}
            return {"estimator": "CalibratedClassifierCV", "params": calibrated}
        if name in ("SVR", "MLPRegressor"):  # their parameters suit a target of unit variance
            scaled = {"regressor": model, "transformer": {"estimator": "StandardScaler"}}
            return {"estimator": "TransformedTargetRegressor", "params": scaled}
        return model


def _both(family: Family, stem: str) -> Learner:
    return Learner(family, f"{stem}Classifier", f"{stem}Regressor")


LEARNERS = {
    "linear": Learner("linear", "LogisticRegression", "Ridge"),
    "histogram_boosting": _both("boosting", "HistGradientBoosting"),
    "gradient_boosting": _both("boosting", "GradientBoosting"),
    "random_forest": _both("forest", "RandomForest"),
    "extra_trees": _both("forest", "ExtraTrees"),
    "neural_network": _both("neural_network", "MLP"),
    "svm": Learner("svm", "SVC", "SVR"),
    "neighbours": _both("neighbours", "KNeighbors"),
}


def blend_of(task: Task, models: Mapping[str, Params], weights: list[float]) -> Params:
    """The candidate that takes the weighted mean of these models' predictions."""
    members = [{"name": name, **model} for name, model in models.items()]
    params = {"estimators": members, "weights": weights}
    if task == "regression":
        return {"model": {"estimator": "VotingRegressor", "params": params}}
    return {"model": {"estimator": "VotingClassifier", "params": params | {"voting": "soft"}}}


def blended_models(candidate: Params) -> dict[str, Any]:
    """By name, the members of a checked candidate that is a blend. Any other has none."""
    match candidate:
        case {
            "model": {"estimator": kind, "params": {"estimators": members, **others}},
            **rest,
        } if not rest and others.keys() <= {"weights", "voting"}:
            if kind == "VotingRegressor" or others.get("voting") == "soft":
                return {m["name"]: {k: v for k, v in m.items() if k != "name"} for m in members}
    return {}
