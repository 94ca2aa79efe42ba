"""The kinds of work that candidates of one estimator can share."""

from collections.abc import Hashable
from typing import NamedTuple
from weakref import WeakKeyDictionary

from service.tuning.recipes import Step
from service.tuning.sweeps.adaboost import AdaBoost
from service.tuning.sweeps.bagging import Bagging
from service.tuning.sweeps.base import Sweep
from service.tuning.sweeps.boosting import GradientBoosting, HistogramBoosting
from service.tuning.sweeps.forest import Forest
from service.tuning.sweeps.inert import inert
from service.tuning.sweeps.lightgbm import LightGBM
from service.tuning.sweeps.logistic import Logistic
from service.tuning.sweeps.neighbours import Neighbours
from service.tuning.sweeps.ridge import Ridge
from service.tuning.sweeps.svm import SupportVectors
from service.tuning.sweeps.tree import SingleTree
from service.tuning.sweeps.xgboost import VoteOfXGBoost, XGBoost

SWEEPS: tuple[Sweep, ...] = (
    AdaBoost(),
    Bagging(),
    Forest(),
    GradientBoosting(),
    HistogramBoosting(),
    LightGBM(),
    Logistic(),
    Neighbours(),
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
    group: Hashable  # equal for models that one run of the sweep serves
    twin: Hashable  # equal for models that are the same in effect
    cost: float


def sharing(model: Step) -> Sharing:
    """How a candidate's model shares. An invalid one shares nothing, and fails alone."""
    if (known := _known.get(model)) is None:
        known = _known[model] = _work_out(model)
    return known


_known: WeakKeyDictionary[Step, Sharing] = WeakKeyDictionary()


def _work_out(model: Step) -> Sharing:
    if not model.valid:
        return Sharing(None, model.identity, model.identity, 0.0)
    unused = inert(model.kind.__name__, model.params) if model.native else ()
    twin = model.key(unused) if unused else model.identity
    sweep = _BY_ESTIMATOR.get(f"{model.kind.__module__.partition('.')[0]}.{model.kind.__name__}")
    if sweep is None or not sweep.accepts(model.params):
        return Sharing(None, twin, twin, 1.0)
    return Sharing(sweep, (sweep, model.key(unused + sweep.axes)), twin, sweep.cost(model.params))
