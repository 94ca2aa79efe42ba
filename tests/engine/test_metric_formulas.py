import warnings

import numpy as np
import pytest
from scipy.special import softmax
from sklearn.externals.array_api_compat import numpy as sklearn_numpy

from foldwise.catalogue.scorers import make_scorers, response_methods
from foldwise.engine.metric_formulas import Truth, classification_formula, regression_formula

AVERAGED = [
    f"{name}_{average}"
    for name in ("f1", "precision", "recall")
    for average in ("micro", "macro", "weighted")
]
OF_ANY = ["accuracy", "balanced_accuracy", "neg_log_loss", "neg_brier_score", *AVERAGED]
OF_TWO = ["f1", "precision", "recall", "roc_auc", "average_precision"]
OF_MORE = ["roc_auc_ovr", "roc_auc_ovr_weighted"]
ERRORS = ["mean_squared", "root_mean_squared", "mean_absolute", "mean_absolute_percentage"]
OF_AMOUNTS = ["r2", *(f"neg_{name}_error" for name in (*ERRORS, "median_absolute", "max"))]


def draws(name):
    """Generators, row counts and weights."""
    for seed in range(12):
        rng, n = np.random.default_rng(seed), [1, 6, 40, 300][seed % 4]
        weights = rng.random(n) * (rng.random(n) < 0.8) + (np.arange(n) == 0)
        yield rng, n, weights if seed % 3 == 0 and "max" not in name else None


def stock(scorer, y, response, weights):
    options = scorer._kwargs | ({} if weights is None else {"sample_weight": weights})
    with warnings.catch_warnings():
        warnings.simplefilter("ignore")
        return scorer._score_func(y, response, **options)


@pytest.mark.parametrize(
    ("name", "classes"),
    [(name, 2) for name in OF_ANY + OF_TWO] + [(name, 10) for name in OF_ANY + OF_MORE],
)
def test_classification_metrics_equal_stock_to_the_bit(name, classes):
    labels, answered = np.array(list("abcdefghij")[:classes]), 0
    for rng, n, weights in draws(name):
        positive = rng.choice(labels).item() if classes == 2 else None
        [scorer] = make_scorers([name], "classification", labels.tolist(), positive).values()
        method, y = response_methods(scorer)[0], rng.integers(classes, size=n)
        chances = softmax(np.round(rng.normal(size=(n, classes)), 1), axis=1)
        response = chances.argmax(axis=1) if method == "predict" else chances
        response = response[:, 1] if response.shape[1:] == (2,) else response
        codes = {label: at for at, label in enumerate(labels.tolist())}
        formula = classification_formula(scorer._score_func, scorer._kwargs, method, codes)
        found = formula(Truth(y, weights, classes, np.arange(classes)), response)
        if found is not None:
            answered += 1
            given = labels[response] if method == "predict" else response
            assert found == stock(scorer, labels[y], given, weights)
    assert answered >= 3


@pytest.mark.parametrize("classes", [2, 10])
def test_log_loss_equals_stock_where_numpys_logarithm_rounds_differently(classes, monkeypatch):
    """As it does under AVX-512, where SciPy's and the C library's stay the same."""
    log = np.log
    for module in (np, sklearn_numpy):
        monkeypatch.setattr(module, "log", lambda values: np.nextafter(log(values), 0))
    test_classification_metrics_equal_stock_to_the_bit("neg_log_loss", classes)


@pytest.mark.parametrize("name", OF_AMOUNTS)
def test_regression_metrics_equal_stock_to_the_bit(name):
    [scorer], answered = make_scorers([name], "regression", None, None).values(), 0
    for rng, n, weights in draws(name):
        y, predicted = np.round(rng.normal(size=n), 1), rng.normal(size=n)
        found = regression_formula(scorer._score_func, {})(Truth(y, weights), predicted)
        if found is not None:
            answered += 1
            assert found == stock(scorer, y, predicted, weights)
    assert answered >= 6


def test_an_option_that_is_not_followed_leaves_the_metric_to_stock():
    [f1] = make_scorers(["f1"], "classification", [0, 1], 1).values()
    assert classification_formula(f1._score_func, {"zero_division": 1}, "predict", {0: 0}) is None
