import gc
import pickle
import warnings
import weakref
from concurrent.futures import ThreadPoolExecutor

import numpy as np
import pytest
from sklearn.base import BaseEstimator, TransformerMixin, clone
from sklearn.decomposition import PCA
from sklearn.dummy import DummyClassifier
from sklearn.ensemble import (
    ExtraTreesRegressor,
    HistGradientBoostingClassifier,
    RandomForestClassifier,
)
from sklearn.feature_selection import SelectKBest, f_classif
from sklearn.linear_model import Lasso, LogisticRegression, Ridge
from sklearn.metrics import average_precision_score, get_scorer, make_scorer
from sklearn.model_selection import GridSearchCV, KFold, LeaveOneOut
from sklearn.naive_bayes import GaussianNB
from sklearn.neighbors import KNeighborsClassifier
from sklearn.preprocessing import StandardScaler, TargetEncoder
from sklearn.svm import SVC
from sklearn.tree import DecisionTreeClassifier

from foldwise.engine.fitting import fit_candidate, run_unit
from foldwise.engine.sklearn_fallback import run_in_sklearn
from tests.made_tables import messy_table, problem_of
from tests.oracle import (
    assert_like_stock,
    fits_per_split,
    grid_of,
    rows,
    scores_of,
    shared_cells,
    splits_of,
    stock_scores,
    work_of,
)

X, y = rows()
_, amounts = rows(classes=0)
WEIGHTS = np.random.default_rng(0).random(len(y)) + 0.1
SMOOTHINGS = {"var_smoothing": [1e-9, 0.1, 1.0]}
both_engines = pytest.mark.parametrize("run", [run_unit, run_in_sklearn])


def test_each_prefix_is_fitted_once_per_split():
    work = work_of(GaussianNB(), X, y, steps=[("first", PCA(3)), ("reduce", PCA())])
    candidates = grid_of(SMOOTHINGS | {"reduce__n_components": [1, 2]})
    assert fits_per_split(work, candidates, PCA, "fit_transform") == 1 + 2
    assert_like_stock(work, candidates)


def test_columns_are_scored_once_for_every_number_kept():
    calls = []

    def score(*data):
        calls.append(1)
        return f_classif(*data)

    work = work_of(GaussianNB(), X, y, steps=[("first", PCA()), ("reduce", SelectKBest(score))])
    shared_cells(work, grid_of({"reduce__k": [1, 2, 3]}), splits_of(work))
    assert len(calls) == 3


def test_one_prediction_serves_all_metrics():
    work = work_of(GaussianNB(), X, y, ["accuracy", "f1_macro", "matthews_corrcoef"])
    assert fits_per_split(work, [{}], GaussianNB, "predict") == 1


def test_training_rows_are_scored_as_transformed_not_as_fitted():
    encode = TargetEncoder(cv=KFold(3))
    work = work_of(Ridge(), np.round(X), amounts, steps=[("e", encode)], return_train_score=True)
    assert_like_stock(work, grid_of({"alpha": [1, 9]}))


def test_a_job_with_every_type_of_column():
    problem = problem_of(messy_table(), "LogisticRegression", scoring=["f1", "roc_auc"], cv=2)
    assert_like_stock(problem.search_data, grid_of({"C": [0.1, 1]}), problem.splits)


class Overwrites(TransformerMixin, BaseEstimator):
    def __init__(self, factor=1):
        self.factor = factor

    def fit(self, X, y):
        return self

    def transform(self, X):
        X[:, 0] *= self.factor
        return X


def test_steps_that_write_to_their_input_do_not_spoil_it_for_others():
    steps = [("scale", StandardScaler()), ("reduce", Overwrites())]
    grid = {"reduce__factor": [3, 5], "copy_X": [False], "alpha": [0.1, 0.2]}
    assert_like_stock(work_of(Lasso(), X, amounts, steps=steps), grid_of(grid))


@pytest.mark.parametrize(
    ("model", "grid"),
    [
        (DummyClassifier(strategy="constant"), {"constant": [0, 1, 2]}),
        (LogisticRegression(), {"class_weight": [{1: 9}, {2: 9}, {0: 9}, None]}),
        (HistGradientBoostingClassifier(max_iter=2), {"class_weight": [{1: 9}, {0: 9}]}),
    ],
)
def test_parameters_that_name_labels_keep_their_meaning(model, grid):
    assert_like_stock(work_of(model, X, (y == y[0]) + 1, ["neg_log_loss"]), grid_of(grid))


def test_a_precomputed_kernel_is_split_by_rows_and_columns():
    assert_like_stock(work_of(SVC(kernel="precomputed"), X @ X.T, y), grid_of({"C": [1, 2]}))


def test_a_scorer_of_ones_own_gets_the_whole_pipeline():
    work = work_of(GaussianNB(), X, y, {"steps": lambda pipeline, X, y: len(pipeline)})
    assert run_unit(work, splits_of(work)[0], [{}])[0].test == (1.0,)


@both_engines
def test_a_failing_candidate_carries_its_reason_and_fails_no_other(run):
    work = work_of(KNeighborsClassifier(), X, y, return_train_score=True)
    candidates = [*grid_of({"n_neighbors": [3, 500, -1]}), {"model__nope": 1}, {"nowhere__k": 1}]
    good, *bad = run(work, splits_of(work)[0], candidates)
    assert good.error is None
    assert good.test[0] > 0.5
    for cell, word in zip(bad, ["500", "n_neighbors", "nope", "nowhere"], strict=True):
        assert np.isnan([cell.test, cell.train]).all()
        assert word in cell.error


@both_engines
def test_a_failing_prefix_fails_only_its_own_candidates(run):
    work = work_of(GaussianNB(), X, y, steps=[("reduce", PCA())])
    bad, good = run(work, splits_of(work)[0], grid_of({"reduce__n_components": [99, 2]}))
    assert "n_components=99" in bad.error
    assert good.error is None


@both_engines
def test_an_undefined_score_says_why_and_leaves_the_others(run):
    work = work_of(Ridge(), X, amounts, ["r2", "neg_mean_absolute_error"])
    [cell] = run(work, splits_of(work, LeaveOneOut())[0], [{}])
    assert np.isnan(cell.test[0])
    assert cell.test[1] < 0
    assert "less than two samples" in cell.error


@both_engines
def test_warnings_go_to_the_cell_that_raised_them_whatever_the_filters(run):
    work = work_of(LogisticRegression(), X, y)
    with warnings.catch_warnings():
        warnings.simplefilter("error")
        cells = run(work, splits_of(work)[0], grid_of({"max_iter": [1, 100, 2]}))
    heard = [[text.split(":")[0] for text in cell.warnings] for cell in cells]
    assert heard == [["ConvergenceWarning"], [], ["ConvergenceWarning"]]


@both_engines
def test_each_scorer_has_its_own_positive_class(run):
    first = make_scorer(average_precision_score, response_method="predict_proba", pos_label=min(y))
    work = work_of(GaussianNB(), X, y, {"auc": get_scorer("roc_auc"), "precision": first})
    split = splits_of(work)[0]
    alone = GridSearchCV(work.estimator, {}, scoring=first, cv=[(split.train, split.test)])
    assert run(work, split, [{}])[0].test[1] == alone.fit(X, y).best_score_


def test_the_stock_engine_weights_fits_and_scores():
    work = work_of(GaussianNB(), X, y, sample_weight=WEIGHTS, return_train_score=True)
    candidates, splits = grid_of(SMOOTHINGS), splits_of(work)
    cells = list(zip(*(run_in_sklearn(work, split, candidates) for split in splits), strict=True))
    np.testing.assert_array_equal(scores_of(cells, True), stock_scores(work, candidates, splits))


def test_the_cache_is_neither_pickled_nor_kept_after_the_work():
    work = work_of(GaussianNB(), X.copy(), y, steps=[("scale", StandardScaler())])
    before = pickle.dumps(work)
    run_unit(work, splits_of(work)[0], [{}])
    assert pickle.dumps(work) == before
    table = weakref.ref(work.X)
    del work
    gc.collect()
    assert table() is None


def test_threads_may_share_a_work():
    work = work_of(LogisticRegression(), X, y, ["neg_log_loss"], [("reduce", PCA())])
    candidates = grid_of({"max_iter": [1, 100], "reduce__n_components": [1, 2]})
    units = [(split, [each]) for each in candidates for split in splits_of(work)] * 3
    shown = warnings.showwarning
    with ThreadPoolExecutor(4) as pool:
        together = list(pool.map(lambda unit: run_unit(work, *unit)[0].test, units))
    assert together == [run_unit(work, *unit)[0].test for unit in units]
    assert warnings.showwarning is shown


@pytest.mark.parametrize("threads", [1, 2])
@pytest.mark.parametrize(
    ("model", "classes", "candidate"),
    [
        (RandomForestClassifier(7, random_state=1), 3, {"model__max_depth": 5}),
        (RandomForestClassifier(7, random_state=1), 2, {"model__ccp_alpha": 0.01}),
        (ExtraTreesRegressor(7, random_state=1), 0, {"reduce": "passthrough"}),
        (DecisionTreeClassifier(random_state=1), 3, {"model__class_weight": "balanced"}),
        (Ridge(), 0, {"reduce": PCA(2)}),
    ],
)
def test_the_refit_is_the_ordinary_fit(model, classes, candidate, threads):
    X, y = rows(600, classes)
    weights = np.arange(600) % 3 + 0.5
    work = work_of(model, X, y, steps=[("reduce", StandardScaler())])
    expected = clone(work.estimator).set_params(**clone(candidate, safe=False))
    expected.fit(X, y, model__sample_weight=weights)
    found = fit_candidate(work, candidate, X, y, weights, threads)
    assert repr(found) == repr(expected)
    assert vars(found[-1]).keys() == vars(expected[-1]).keys()
    np.testing.assert_array_equal(pickle.loads(pickle.dumps(found)).predict(X), expected.predict(X))
    trees = (getattr(each[-1], "estimators_", []) for each in (found, expected))
    for ours, theirs in zip(*trees, strict=True):
        assert vars(ours).keys() == vars(theirs).keys()
        assert ours.get_params() == theirs.get_params()
        np.testing.assert_array_equal(*(t.tree_.__getstate__()["nodes"] for t in (ours, theirs)))
