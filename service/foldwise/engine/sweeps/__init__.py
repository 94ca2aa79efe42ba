"""The list of sweeps, and which of them, if any, serves a candidate's model."""

from collections.abc import Hashable
from typing import NamedTuple
from weakref import WeakKeyDictionary

from foldwise.engine.candidates import CandidateStep
from foldwise.engine.sweeps.adaboost import AdaBoost
from foldwise.engine.sweeps.bagging import Bagging
from foldwise.engine.sweeps.base import Sweep, cost_of_penalty
from foldwise.engine.sweeps.elastic_net import ElasticNet
from foldwise.engine.sweeps.forest import Forest, RegressionForest
from foldwise.engine.sweeps.gradient_boosting import GradientBoosting
from foldwise.engine.sweeps.histogram_boosting import HistogramBoosting
from foldwise.engine.sweeps.inert import inert
from foldwise.engine.sweeps.lightgbm import LightGBM
from foldwise.engine.sweeps.logistic import Logistic
from foldwise.engine.sweeps.neighbours import Neighbours
from foldwise.engine.sweeps.perceptron import Perceptron
from foldwise.engine.sweeps.ridge import Ridge
from foldwise.engine.sweeps.svm import SupportVectors
from foldwise.engine.sweeps.tree import SingleTree
from foldwise.engine.sweeps.xgboost import VoteOfXGBoost, XGBoost

SWEEPS: tuple[Sweep, ...] = (
    AdaBoost(),
    Bagging(),
    ElasticNet(),
    Forest(),
    GradientBoosting(),
    HistogramBoosting(),
    LightGBM(),
    Logistic(),
    Neighbours(),
    Perceptron(),
    RegressionForest(),
    Ridge(),
    SingleTree(),
    SupportVectors(),
    VoteOfXGBoost(),
    XGBoost(),
)
_BY_ESTIMATOR = {name: sweep for sweep in SWEEPS for name in sweep.estimators}


class Sharing(NamedTuple):
    """What a model has in common with others on the same rows."""

    sweep: Sweep | None
    group_key: Hashable  # equal for models that one run of the sweep serves
    model_key: Hashable  # equal for models that are the same in effect
    cost: float


def sharing(model: CandidateStep) -> Sharing:
    """How a candidate's model shares. An invalid one shares nothing, and fails alone."""
    if (known := _known.get(model)) is None:
        known = _known[model] = _find_sharing(model)
    return known


_known: WeakKeyDictionary[CandidateStep, Sharing] = WeakKeyDictionary()


def _find_sharing(model: CandidateStep) -> Sharing:
    if not model.valid:
        return Sharing(None, model.identity, model.identity, 0.0)
    library = model.kind.__module__.partition(".")[0]
    known = model.native or library == "lightgbm"
    unused = inert(model.kind.__name__, model.params) if known else ()
    model_key = model.key(unused) if unused else model.identity
    sweep = _BY_ESTIMATOR.get(f"{library}.{model.kind.__name__}")
    if sweep is None or not sweep.accepts(model.params):
        return Sharing(None, model_key, model_key, cost_of_penalty(model.params))
    return Sharing(
        sweep, (sweep, model.key(unused + sweep.axes)), model_key, sweep.cost(model.params)
    )
