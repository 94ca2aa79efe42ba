"""Direct models beside their estimators, alone and inside others, by every method."""

from functools import cache

import numpy as np
import pandas as pd
import pytest
from sklearn import ensemble, linear_model, naive_bayes, preprocessing, svm
from sklearn.base import clone, is_classifier
from sklearn.calibration import CalibratedClassifierCV
from sklearn.compose import ColumnTransformer, TransformedTargetRegressor
from sklearn.discriminant_analysis import QuadraticDiscriminantAnalysis
from sklearn.kernel_ridge import KernelRidge
from sklearn.model_selection import FixedThresholdClassifier, TunedThresholdClassifierCV
from sklearn.neighbors import KNeighborsClassifier, KNeighborsRegressor, NearestCentroid
from sklearn.neural_network import MLPClassifier, MLPRegressor
from sklearn.pipeline import Pipeline, make_pipeline
from sklearn.tree import DecisionTreeClassifier, DecisionTreeRegressor

from foldwise.catalogue.registry import ENTRIES
from foldwise.engine.fast_paths import FastPathUnavailable
from foldwise.serving.direct import derive
from foldwise.serving.features import known_categories
from foldwise.serving.outputs import PREDICTIONS
from foldwise.serving.predictor import Predictor
from foldwise.tables.rows import to_frame, to_rows
from tests.engine.kernels.fitted import compiled
from tests.oracle import counting, rows
from tests.serving.fitting import Fitted, customers, table_of

pytestmark = pytest.mark.filterwarnings(
    "ignore::sklearn.exceptions.ConvergenceWarning", "ignore:X does not have valid feature names"
)

LOGISTIC, RIDGE = linear_model.LogisticRegression(), linear_model.Ridge()
FOREST = ensemble.RandomForestClassifier(4, random_state=0)
TREE = DecisionTreeRegressor(max_depth=4, random_state=0)
MEMBERS = [("linear", LOGISTIC), ("forest", FOREST), ("svm", svm.LinearSVC())]
METHODS = ("sigmoid", "isotonic", "temperature")

CLASSIFIERS = [
    *(CalibratedClassifierCV(e, method=m, cv=2) for _, e in MEMBERS for m in METHODS),
    CalibratedClassifierCV(svm.SVC(), ensemble=False, cv=2),
    CalibratedClassifierCV(QuadraticDiscriminantAnalysis(), cv=2),
    ensemble.VotingClassifier(MEMBERS, weights=[1, 2, 1]),
    ensemble.VotingClassifier([("a", FOREST), ("b", KNeighborsClassifier(4))], voting="soft"),
    ensemble.VotingClassifier(
        [("a", LOGISTIC), ("b", "drop"), ("c", NearestCentroid())], voting="soft", weights=[3, 2, 1]
    ),
    ensemble.StackingClassifier(MEMBERS, cv=2, passthrough=True),
    ensemble.StackingClassifier(MEMBERS, DecisionTreeClassifier(random_state=0), cv=2),
    ensemble.BaggingClassifier(max_features=0.5, max_samples=4, random_state=0),
    ensemble.BaggingClassifier(LOGISTIC, 3, max_features=0.5, random_state=0),
    ensemble.BaggingClassifier(svm.LinearSVC(), 4, random_state=0),
    ensemble.AdaBoostClassifier(DecisionTreeClassifier(max_depth=2), n_estimators=9),
    *(svm.SVC(kernel=kernel) for kernel in ("rbf", "linear", "poly", "sigmoid")),
    *(linear_model.SGDClassifier(loss, random_state=0) for loss in ("log_loss", "modified_huber")),
    *(
        MLPClassifier((6, 4), activation, max_iter=5, random_state=0)
        for activation in ("tanh", "logistic", "identity")
    ),
    naive_bayes.BernoulliNB(binarize=0.3),
]
THRESHOLDS = [
    FixedThresholdClassifier(FOREST, threshold=0.25),
    FixedThresholdClassifier(LOGISTIC, threshold=0.7, pos_label="a"),
    FixedThresholdClassifier(svm.LinearSVC(), threshold=0.2, pos_label="a"),
    FixedThresholdClassifier(LOGISTIC, response_method="decision_function"),
    TunedThresholdClassifierCV(LOGISTIC, cv=2),
]
REGRESSORS = [
    ensemble.VotingRegressor([("a", RIDGE), ("b", TREE)], weights=[2, 1]),
    ensemble.StackingRegressor([("a", RIDGE), ("b", TREE)], cv=2),
    ensemble.BaggingRegressor(RIDGE, 3, max_features=0.5, random_state=0),
    TransformedTargetRegressor(RIDGE, func=np.log, inverse_func=np.exp),
    TransformedTargetRegressor(TREE),
    *(
        TransformedTargetRegressor(RIDGE, transformer=getattr(preprocessing, name)())
        for name in ("StandardScaler", "PowerTransformer", "QuantileTransformer", "RobustScaler")
    ),
    KernelRidge(kernel="polynomial"),
    MLPRegressor(hidden_layer_sizes=(5,), max_iter=5, random_state=0),
]


@cache
def drawn(rows, seed):
    """Two numbers, a code from 3 to 42 in the middle, and an amount that depends on all three."""
    rng = np.random.default_rng(seed)
    X = np.column_stack([rng.normal(size=rows), rng.integers(3, 43, rows), rng.normal(size=rows)])
    return X, np.exp((X[:, 0] + X[:, 1] % 3 - 1 + X[:, 2] / 2 + rng.normal(size=rows) / 2) / 3)


def target_for(model, amount, classes):
    if not is_classifier(model):
        return amount
    return np.array([*"abc"], object)[pd.qcut(amount, classes, labels=False)]


def assert_agrees(model, X):
    """A decline raises, so this also shows that the direct model answered."""
    direct = derive(model)
    for method in ("predict", "predict_proba", "decision_function"):
        if not hasattr(model, method):
            continue
        if (type(model), method) == (ensemble.BaggingClassifier, "decision_function"):
            with pytest.raises(FastPathUnavailable):
                direct.response(method, X)
        else:
            got, expected = direct.response(method, X).values, getattr(model, method)(X)
            if expected.dtype.kind == "f":
                np.testing.assert_allclose(got, expected, rtol=1e-9, atol=1e-9)
            else:
                assert got.tolist() == expected.tolist()


@pytest.mark.parametrize(
    ("model", "classes"),
    [(each, 3) for each in CLASSIFIERS]
    + [(each, 2) for each in CLASSIFIERS + THRESHOLDS + REGRESSORS],
    ids=lambda value: type(value).__name__,
)
def test_it_agrees_by_every_method(model, classes):
    (X, amount), scale = drawn(120, 0), [1, 20, 1]
    model = clone(model).fit(X / scale, target_for(model, amount, classes))
    assert_agrees(model, drawn(60, 1)[0] / scale)


@pytest.mark.parametrize("classes", [0, 2, 3])
@pytest.mark.parametrize("gaps", [False, True])
@pytest.mark.parametrize("family", ["HistGradientBoosting", "LGBM"])
def test_boosting_follows_categories_gaps_and_unseen_values(family, gaps, classes):
    X, amount = drawn(600, 0)
    X = np.where(gaps & (np.random.default_rng(0).random(X.shape) < 0.1), np.nan, X)
    model = ENTRIES[family + ("Classifier" if classes else "Regressor")].cls()
    y = target_for(model, amount, classes)
    if family == "LGBM":
        model.set_params(n_estimators=8, verbose=-1, n_jobs=1, min_data_per_group=5, cat_smooth=1)
        model.fit(X, y, categorical_feature=[1])
    else:
        model.set_params(max_iter=8, categorical_features=[1]).fit(X, y)
    assert len(derive(model)._trees._sets)
    codes = [*range(-2, 70), 3.5, -0.5, 1e12, np.nan]
    rows = np.array([[x, code, 0.1] for code in codes for x in (-1, 0, 1, np.nan)])
    assert_agrees(model, rows)
    assert np.array_equal(rows[:4, 1], [-2] * 4)


@pytest.mark.parametrize("objective", ["poisson", "tweedie", "huber", "quantile"])
def test_lightgbm_objectives_and_trees_of_one_leaf(objective):
    X, amount = drawn(120, 0)
    for least in (5, 100):
        settings = {"objective": objective, "min_child_samples": least, "verbose": -1, "n_jobs": 1}
        assert_agrees(ENTRIES["LGBMRegressor"].cls(n_estimators=3, **settings).fit(X, amount), X)


def test_a_row_at_a_threshold_is_left_to_the_estimator():
    X, amount = drawn(120, 0)
    model = FixedThresholdClassifier(LOGISTIC).fit(X, amount > 1)
    model.threshold = model.predict_proba(X)[0, 1]
    with pytest.raises(FastPathUnavailable):
        derive(model).response("predict", X)


def test_a_threshold_on_a_blend_of_whole_pipelines_with_lightgbm_is_direct(monkeypatch):
    table = table_of(customers(300))
    small = {
        "LogisticRegression": {},
        "HistGradientBoostingClassifier": {"max_iter": 5},
        "LGBMClassifier": {"n_estimators": 5},
        "RandomForestClassifier": {"n_estimators": 5},
        "MLPClassifier": {"max_iter": 5},
    }
    members = {name: Fitted(table, "churn", name, params=params) for name, params in small.items()}
    fitted, pipelines = members["MLPClassifier"], [(n, m.pipeline) for n, m in members.items()]
    blend = ensemble.VotingClassifier(pipelines, voting="soft", weights=[1, 3, 2, 2, 1])
    whole = Pipeline([("model", FixedThresholdClassifier(blend, threshold=0.3))])
    whole.fit(fitted.problem.train.X, fitted.problem.train.y)
    predictor = Predictor(whole, fitted.columns, fitted.probes.rows)
    values = fitted.read(
        [row | {"zip": "new"} for row in to_rows(customers(3, 1))] + to_rows(customers(40, 2))
    )
    frame = to_frame(values, fitted.columns)
    labels, shares = whole.predict(frame), whole.predict_proba(frame)
    monkeypatch.setattr(ColumnTransformer, "transform", None)
    answers = predictor.at_once(values, predictor.outputs)
    assert answers["predictions"].tolist() == labels.tolist()
    np.testing.assert_allclose(answers["probabilities"], shares, 0, 1e-9)
    assert predictor.rowwise
    assert known_categories(whole)["region"] == {"EU", "NA", "APAC", None}


def test_a_member_may_be_a_pipeline_on_the_matrix():
    X, amount = drawn(120, 0)
    scaled = make_pipeline(preprocessing.StandardScaler(), svm.SVR())
    assert_agrees(ensemble.VotingRegressor([("a", scaled), ("b", TREE)]).fit(X, amount), X)


@pytest.mark.parametrize("weights", ["uniform", "distance"])
@pytest.mark.parametrize("levels", [None, 5], ids=["apart", "tied"])
def test_a_batch_of_neighbours_comes_from_the_kernel_and_equals_the_trees(levels, weights):
    kernel, (X, y) = compiled("neighbours"), rows(400, 0, 6, levels=levels)
    model = KNeighborsRegressor(weights=weights).fit(X[:300], y[:300])
    direct = derive(model)
    with counting(kernel, "search") as searches:
        found = direct(X[250:], PREDICTIONS)["predictions"]
    assert len(searches) == 1
    np.testing.assert_array_equal(found, model.predict(X[250:]))
