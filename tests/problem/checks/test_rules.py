"""A candidate has an obstacle exactly when stock scikit-learn cannot run it."""

import pytest

from foldwise.errors import Invalid
from tests.made_tables import numeric_table, pipeline_of, problem_of

pytestmark = pytest.mark.filterwarnings("ignore")

TWO, THREE = numeric_table(), numeric_table(labels="xyz")
AMOUNTS = numeric_table(labels=None)
SOLVERS = ["lbfgs", "liblinear", "newton-cg", "sag", "saga"]
BOTH = [True, False]
RFE = [{"name": "rfe", "estimator": "RFE"}]
PCA = [{"name": "pca", "estimator": "PCA"}]


def fails(problem, params):
    try:
        [scorer] = problem.search_data.scorers.values()
        scorer(pipeline_of(problem, params), problem.holdout.X, problem.holdout.y)
    except (ValueError, TypeError, AttributeError, NotImplementedError):
        return True
    return False


@pytest.mark.parametrize(
    ("table", "estimator", "grid", "more"),
    [
        (TWO, "LogisticRegression", {"solver": SOLVERS, "l1_ratio": [0, 0.5, 1], "dual": BOTH}, {}),
        (THREE, "LogisticRegression", {"solver": SOLVERS}, {}),
        (
            TWO,
            "LinearSVC",
            {"penalty": ["l1", "l2"], "loss": ["hinge", "squared_hinge"], "dual": ["auto", *BOTH]},
            {},
        ),
        (
            TWO,
            "KNeighborsClassifier",
            {"algorithm": ["auto", "kd_tree"], "metric": ["cosine", "minkowski"], "p": [0.5, 2]},
            {},
        ),
        (TWO, "KNeighborsClassifier", {"n_neighbors": [3, 48, 49]}, {}),
        (
            TWO,
            "LinearDiscriminantAnalysis",
            {"solver": ["svd", "lsqr"], "shrinkage": [None, 0.1]},
            {},
        ),
        (
            TWO,
            "ExtraTreesClassifier",
            {"n_estimators": [3], "bootstrap": BOTH, "max_samples": [None, 0.5]},
            {},
        ),
        (TWO, "SVC", {"pca__n_components": [3, 4, 0.9]}, {"steps": PCA}),
        (TWO, "MultinomialNB", {"pca": ["passthrough", "PCA", "MaxAbsScaler"]}, {"steps": PCA}),
        (TWO, "SGDClassifier", {"loss": ["hinge", "log_loss"]}, {"scoring": "neg_log_loss"}),
        (TWO, "SVC", {"model": ["SVC", "GaussianNB"]}, {"scoring": "neg_brier_score"}),
        (TWO, "DummyClassifier", {"strategy": ["prior", "constant"], "constant": [None, "no"]}, {}),
        (THREE, "SVC", {"model": ["SVC", "TunedThresholdClassifierCV"]}, {}),
        (TWO, "AdaBoostClassifier", {"estimator": ["GaussianNB", "KNeighborsClassifier"]}, {}),
        (TWO, "VotingClassifier", {"voting": ["soft", "hard"], "forest": ["SVC", "drop"]}, {}),
        (TWO, "GaussianNB", {"priors": [[0.3, 0.7], [0.3, 0.3], [1], ["a", "b"], [2, -1]]}, {}),
        (THREE, "BernoulliNB", {"class_prior": [None, [1, 1, 1], [0.5, 0.5]]}, {}),
        (THREE, "LinearDiscriminantAnalysis", {"priors": [[1, 1, 1], [0.5, 0.5]]}, {}),
        *[
            (table, name, {"rfe__estimator": rankers}, {"steps": RFE})
            for table, name, rankers in [
                (TWO, "SVC", ["LinearSVC", "SGDClassifier", "AdaBoostClassifier", "GaussianNB"]),
                (TWO, "SVC", ["LinearDiscriminantAnalysis", "HistGradientBoostingClassifier"]),
                (AMOUNTS, "SVR", ["Lasso", "DecisionTreeRegressor", "KNeighborsRegressor"]),
            ]
        ],
        (AMOUNTS, "TweedieRegressor", {"power": [0, 1, 2]}, {}),
        (AMOUNTS, "Ridge", {"model": ["Ridge", "PoissonRegressor", "GammaRegressor"]}, {}),
        (AMOUNTS, "DecisionTreeRegressor", {"criterion": ["squared_error", "poisson"]}, {}),
        (AMOUNTS, "TransformedTargetRegressor", {"func": [None, "log"]}, {}),
    ],
)
def test_obstacles_are_scikit_learns_failures(table, estimator, grid, more):
    problem = problem_of(table, estimator, param_grid=grid, **more)
    candidates = problem.space.candidates()
    blocked = [p for p in candidates if problem.space.obstacle(p, len(problem.train.y))]
    assert blocked
    assert blocked == [params for params in candidates if fails(problem, params)]


def test_too_many_neighbours_for_the_smallest_fold():
    job = {"table": numeric_table(12), "cv": 3, "holdout": None}
    with pytest.raises(Invalid, match=r"n_neighbors=20 needs 20 .* has 8. Use 8 or less."):
        problem_of(**job, param_grid={"n_neighbors": [20, 9]})
    space = problem_of(**job, param_grid={"n_neighbors": [3, 20]}).space
    assert space.obstacle({"n_neighbors": 3}) is None
    assert "Use 8 or less" in space.obstacle({"n_neighbors": 20})
    assert "Use 2 or less" in space.obstacle({"n_neighbors": 3}, train_rows=2)


def test_rules_reach_nested_estimators_and_nested_folds():
    base = {"estimator": {"estimator": "KNeighborsClassifier"}}
    with pytest.raises(Invalid, match="n_neighbors=500"):
        problem_of(
            TWO, "BaggingClassifier", params=base, param_grid={"estimator__n_neighbors": [500]}
        )
    with pytest.raises(Invalid, match="smallest fold has 12"):
        problem_of(TWO, params={"n_neighbors": 20}, cv=2, nested_cv=2)


@pytest.mark.parametrize("degrees", [[40], [10**9], [8, 8]], ids=str)
def test_polynomial_blow_ups_are_refused(degrees):
    steps = [
        {"name": f"poly{i}", "estimator": "PolynomialFeatures", "params": {"degree": degree}}
        for i, degree in enumerate(degrees)
    ]
    with pytest.raises(Invalid, match="Lower degree"):
        problem_of("wine", steps=steps)


def test_missing_values_need_something_that_takes_them():
    table = numeric_table(gappy=[None, 1.5, 0.2] * 20)
    with pytest.raises(Invalid, match="SVC cannot take missing values"):
        problem_of(table, "SVC", preprocessing="none")
    impute = [{"name": "fill", "estimator": "SimpleImputer"}]
    assert not fails(problem_of(table, "SVC", preprocessing="none", steps=impute), {})
    assert not fails(problem_of(table, "DecisionTreeClassifier", preprocessing="none"), {})


@pytest.mark.parametrize(
    ("selector", "params"), [("SelectPercentile", {"percentile": 30}), ("RFE", {})]
)
def test_more_components_than_a_selector_keeps_are_refused(selector, params):
    steps = [{"name": "select", "estimator": selector, "params": params}, *PCA]
    problem = problem_of("wine", steps=steps, param_grid={"pca__n_components": [4, 7]})
    assert [bool(problem.space.obstacle(each)) for each in problem.space] == [False, True]
    pipeline_of(problem, {"pca__n_components": 4})
