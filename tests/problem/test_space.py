import json

import pytest
from scipy import stats
from sklearn.model_selection import ParameterGrid, ParameterSampler

from foldwise.errors import Invalid
from tests.made_tables import numeric_table, pipeline_of, problem_of, stock_search

PCA = [{"name": "a_pca", "estimator": "PCA"}]


def full(space, candidates):
    return [{space.path(key): value for key, value in params.items()} for params in candidates]


def test_candidates_follow_the_full_keys_and_keep_the_users():
    grid = {
        "model__weights": ["uniform", "distance"],
        "p": {"range": [1, 3]},
        "a_pca__whiten": [True, False],
    }
    space = problem_of(steps=PCA, param_grid=[grid, {}]).space
    stock = {
        "model__weights": ["uniform", "distance"],
        "model__p": [1, 2],
        "a_pca__whiten": [True, False],
    }
    assert full(space, space.candidates()) == list(ParameterGrid([stock, {}]))
    assert list(space.candidates()[0]) == list(grid)
    assert space.size == 9


@pytest.mark.parametrize("seed", range(3))
def test_draws_are_parameter_samplers(seed):
    grids = [
        {
            "C": {"loguniform": [0.01, 100]},
            "degree": {"randint": [1, 5]},
            "kernel": ["poly", "rbf"],
        },
        {"coef0": {"uniform": [1, 3]}, "a_pca__n_components": [1, 2]},
    ]
    stock = [
        {
            "model__C": stats.loguniform(0.01, 100),
            "model__degree": stats.randint(1, 5),
            "model__kernel": ["poly", "rbf"],
        },
        {"model__coef0": stats.uniform(1, 2), "a_pca__n_components": [1, 2]},
    ]
    space = problem_of(
        estimator="SVC", steps=PCA, param_grid=grids, search={"kind": "random"}
    ).space
    drawn = json.loads(json.dumps(list(space.draws(12, seed))))
    assert full(space, drawn) == list(ParameterSampler(stock, 12, random_state=seed))
    assert space.size is None


def test_draws_from_lists_do_not_repeat():
    space = problem_of(param_grid={"n_neighbors": [1, 2, 3]}, search={"kind": "random"}).space
    assert sorted(params["n_neighbors"] for params in space.draws(10, 0)) == [1, 2, 3]


def test_ranges():
    grid = {
        "C": {"logspace": [-1, 1, 3]},
        "coef0": {"linspace": [0, 1, 3]},
        "degree": {"range": [1, 6, 2]},
    }
    [read] = problem_of(estimator="SVC", param_grid=grid).space.grids
    assert read == {"C": [0.1, 1, 10], "coef0": [0, 0.5, 1], "degree": [1, 3, 5]}


def test_one_and_one_point_nought_are_two_models():
    problem = problem_of(estimator="DecisionTreeClassifier", param_grid={"max_features": [1, 1.0]})
    assert '"max_features":[1,1.0]' in problem.spec.model_dump_json()
    assert [pipeline_of(problem, p)["model"].max_features_ for p in problem.space] == [1, 4]


def test_several_estimators_share_a_job_and_fixed_params_stay_with_their_class():
    problem = problem_of(
        numeric_table(),
        "SVC",
        params={"C": 7, "kernel": "linear"},
        seed=3,
        param_grid=[
            {"tol": [0.1]},
            {"model": [{"estimator": "SVC", "params": {"kernel": "rbf"}}]},
            {"model": [{"estimator": "LogisticRegression"}], "tol": [0.2]},
            {"model": ["XGBClassifier"], "n_estimators": [2]},
        ],
    )
    own, swapped, other, booster = (pipeline_of(problem, p)["model"] for p in problem.space)
    assert (own.C, own.kernel, own.tol) == (7, "linear", 0.1)
    assert (swapped.C, swapped.kernel) == (7, "rbf")
    assert (other.C, other.tol, other.random_state) == (1, 0.2, 3)
    assert "not to LogisticRegression, XGBClassifier" in problem.warnings[0].message
    assert booster.estimators_[0].n_estimators == 2
    assert stock_search(problem).best_score_ > 0.6


def test_each_build_makes_fresh_estimators():
    space = problem_of(
        steps=PCA, param_grid={"a_pca": ["passthrough", None, {"estimator": "PCA"}]}
    ).space
    first, second = ([space.build(params)["a_pca"] for params in space] for _ in range(2))
    assert first[:2] == ["passthrough"] * 2
    assert first[2] is not second[2]


def test_members_and_preprocessing_can_be_tuned():
    members = [
        {"name": "near", "estimator": "KNeighborsClassifier"},
        {"name": "svm", "estimator": "SVC"},
    ]
    grid = {
        "near__n_neighbors": [3],
        "svm": ["drop"],
        "preprocessing__number__scale": [{"estimator": "MinMaxScaler"}],
        "preprocessing__number__scale__feature_range": [[-1, 1]],
        "preprocessing__number__impute__strategy": ["mean"],
    }
    problem = problem_of(
        estimator="VotingClassifier", params={"estimators": members}, param_grid=grid
    )
    pipeline = pipeline_of(problem, *problem.space)
    assert [each.n_neighbors for each in pipeline["model"].estimators_] == [3]
    assert pipeline[0].transform(problem.train.X).min() == pytest.approx(-1)
    assert pipeline.get_params()["preprocessing__number__impute__strategy"] == "mean"


@pytest.mark.parametrize(
    ("grid", "said"),
    [
        ({"p": 2}, "Put a single value in a list"),
        ({"p": []}, "has no values"),
        ([], "empty list"),
        ({"p": {"range": [5, 1]}}, "has no values"),
        ({"p": {"range": [1, 2, 0.5]}}, "use linspace"),
        ({"p": {"rang": [1, 2]}}, "Did you mean 'range'"),
        ({"p": {"logspace": [0.001, 1000, 3]}}, "powers of ten"),
        ({"p": {"loguniform": [-3, 3]}}, "above 0"),
        ({"n_neighbors": {"uniform": [1, 9]}}, "Not every draw"),
        ({"n_neighbors": [3, 0]}, "cannot be 0"),
        ({"p": [1], "model__p": [2]}, "same parameter"),
        ({"b_pca__whiten": [True]}, "Did you mean 'a_pca'"),
        ({"a_pca": ["passthrough", "PCA"], "a_pca__whiten": [True]}, "a grid of its own"),
        ({"model": ["SVC", "KNeighborsClassifier"], "C": [1]}, "no parameter 'C'"),
        ({"model": ["Ridge"]}, "a classifier is needed"),
        ({"model": ["passthrough"]}, "not in the catalogue"),
        ({"a_pca": [{"name": "PCA"}]}, "is not an estimator"),
        ({"preprocessing": ["passthrough"]}, "preprocessing__number"),
        ({"preprocessing__n_jobs": [2]}, "cannot be set"),
        ({"preprocessing__number__memory": ["cache"]}, "cannot be set"),
        ({"preprocessing__numbers__scale": [None]}, "Did you mean 'number'"),
        ({"memory": ["cache"]}, "no parameter"),
    ],
)
def test_refuses(grid, said):
    with pytest.raises(Invalid, match=said) as refusal:
        problem_of(steps=PCA, param_grid=grid, search={"kind": "random"})
    assert refusal.value.field.startswith("param_grid")


def test_the_suggested_grid_fits_the_data():
    def suggested(table, estimator, **fields):
        return problem_of(table, estimator, param_grid="auto", **fields).spec.param_grid

    small = suggested(numeric_table(20), "KNeighborsClassifier", params={"p": 1})
    assert small == {"n_neighbors": [1, 3, 5, 7, 11], "weights": ["uniform", "distance"]}
    assert len(suggested(numeric_table(), "SVC")["C"]) == 4
    assert len(suggested(numeric_table(30_000), "SVC")["C"]) == 2
    assert suggested("diabetes", "SVR")["C"] == [10, 100, 1000]
    assert "estimator__C" in suggested(numeric_table(), "CalibratedClassifierCV")
