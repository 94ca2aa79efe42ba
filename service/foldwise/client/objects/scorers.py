"""scikit-learn's scorers as a job's `scoring`."""

from collections.abc import Mapping
from typing import Any

from sklearn import metrics
from sklearn.base import is_classifier

from foldwise.client.objects.refusal import cannot_send, name_of
from foldwise.schemas.common import Params
from foldwise.schemas.scoring import Metric

_USUAL_FOR_RANKS = ("decision_function", "predict_proba")
_TWEEDIE_POWERS = {"PoissonRegressor": 1, "GammaRegressor": 2}


def is_scorer(value: Any) -> bool:
    """Whether `make_scorer` made this."""
    return hasattr(value, "_score_func")


def scoring_json(scoring: Any, where: str, first: Any = None) -> Any:
    """Any `scoring` of a search or of a job. `first` names the metric that picks the winner."""
    if isinstance(scoring, str | Metric) or (isinstance(scoring, Mapping) and "metric" in scoring):
        return scoring
    if isinstance(scoring, Mapping):
        names = sorted(scoring, key=lambda name: name != first)
        return [_named(name, scoring[name], f"{where}[{name!r}]") for name in names]
    if isinstance(scoring, list | tuple | set):
        entries = sorted(scoring, key=lambda entry: entry != first)
        return [scoring_json(entry, where) for entry in entries]
    return metric_json(scoring, where)


def metric_json(scorer: Any, where: str) -> Params:
    """The function and the arguments that were given to `make_scorer`."""
    function = scorer._score_func if is_scorer(scorer) else scorer
    name = name_of(function)
    if not is_scorer(scorer) or getattr(metrics, name, None) is not function:
        fix = "Give a scorer's name, or make_scorer of a function from sklearn.metrics."
        raise cannot_send(where, f"{name} is not a scorer that the server has", fix)
    is_loss = Metric(metric=name).is_loss
    if is_loss != (scorer._sign < 0):
        fix = f"Give make_scorer greater_is_better={not is_loss}."
        raise cannot_send(where, f"the search would pick the worst {name}", fix)
    metric = {"metric": name, "params": scorer._kwargs}
    methods = scorer._response_method
    methods = (methods,) if isinstance(methods, str) else tuple(methods)
    return metric if methods == _USUAL_FOR_RANKS else metric | {"response_method": methods[0]}


def own_metric(model: Any) -> str | Params:
    """What the estimator's `score` method measures, which a search with no `scoring` uses."""
    name = type(model).__name__
    if name in (*_TWEEDIE_POWERS, "TweedieRegressor"):
        power = _TWEEDIE_POWERS.get(name) or model.power
        return {"metric": "d2_tweedie_score", "params": {"power": power}}
    return "accuracy" if is_classifier(model) else "r2"


def _named(name: str, scorer: Any, where: str) -> str | Params:
    if scorer == name:
        return name
    if isinstance(scorer, str) and scorer in metrics.get_scorer_names():
        scorer = metrics.get_scorer(scorer)
    return {"name": name, **metric_json(scorer, where)}
