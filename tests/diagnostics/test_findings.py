import math

import numpy as np
import pytest

from foldwise.diagnostics.findings import findings
from foldwise.search.strategies import choose, search
from tests.finished import finish, job_of, made_up
from tests.made_tables import numeric_table, problem_of


def found_in(problem):
    return {finding.code: finding for finding in findings(problem, *finish(problem))}


def wider(estimator, grid, score, **fields):
    """The grid to send next, if each candidate scored by that formula."""
    problem = problem_of("iris", estimator, param_grid=grid, cv=2, **fields)
    trials = search(problem, lambda asked: [made_up([score(p)] * 2, p) for p in asked.candidates])
    job = job_of(problem, best_index=choose(trials, problem.spec))
    for finding in (f for f in findings(problem, trials, job) if f.code == "edge_of_grid"):
        problem_of("iris", estimator, param_grid=finding.param_grid, cv=2, **fields)
        return finding.param_grid
    return None


def test_a_sound_job_has_no_findings():
    assert not found_in(problem_of(param_grid={"n_neighbors": [1, 5, 60]}, return_train_score=True))


def test_noise_is_overfitted_and_no_better_than_the_baseline():
    problem = problem_of(
        numeric_table(200, None),
        "DecisionTreeRegressor",
        features=["c"],
        scoring="neg_mean_squared_error",
        return_train_score=True,
    )
    found = found_in(problem)
    assert list(found) == ["no_better_than_baseline", "overfitting"]
    assert "mean squared error is 0 on the rows" in found["overfitting"].message


@pytest.mark.parametrize(("scoring", "hidden"), [("accuracy", True), ("balanced_accuracy", False)])
def test_accuracy_hides_a_rare_class(scoring, hidden):
    table = numeric_table(200, ["usual"] * 9 + ["fraud"])
    finding = found_in(problem_of(table, scoring=scoring)).get("rare_class")
    assert bool(finding and "10% of the training rows are 'fraud'" in finding.message) == hidden


def test_a_hold_out_from_changed_times_is_pointed_out():
    table = numeric_table(200, None, day=np.arange(200))
    table.frame.loc[160:, "target"] *= -1
    assert "holdout_worse" in found_in(problem_of(table, "Ridge", order_by="day"))


@pytest.mark.parametrize(
    ("estimator", "key", "values", "best", "expected"),
    [
        ("SVC", "C", [0.1, 1, 10], 10, [0.1, 1, 10, 100, 1000, 10000]),
        ("SVC", "C", {"logspace": [-1, 1, 3]}, 0.1, [1e-4, 1e-3, 0.01, 0.1, 1, 10]),
        ("SVC", "C", [0.1, 1, 10], 1, None),
        ("SVC", "C", [1, 10], 10, None),
        ("SVC", "random_state", [1, 2, 3], 3, None),
        ("KNeighborsClassifier", "n_neighbors", [1, 3, 5], 5, [1, 3, 5, 7, 9, 11]),
        ("KNeighborsClassifier", "n_neighbors", [1, 3, 5], 1, None),
        ("KNeighborsClassifier", "n_neighbors", [40, 45, 55], 55, None),  # folds have 60 rows
        ("DecisionTreeClassifier", "max_depth", [2, 3, 4, None], 4, None),
        ("DecisionTreeClassifier", "max_features", [0.4, 0.6, 0.8], 0.8, [0.4, 0.6, 0.8, 1.0]),
        ("XGBClassifier", "learning_rate", [0.02, 0.1, 0.3], 0.3, [0.02, 0.1, 0.3, 0.5]),
        ("XGBClassifier", "learning_rate", [0.1, 0.3, 0.6], 0.6, None),
        ("XGBClassifier", "n_estimators", [20, 100, 500], 20, [10, 20, 100, 500]),
        ("DecisionTreeClassifier", "ccp_alpha", [0.0, 0.1, 0.2], 0.0, None),
    ],
)
def test_the_wider_grid_goes_on_as_far_as_is_valid(estimator, key, values, best, expected):
    grid = wider(estimator, {key: values}, lambda params: float(params[key] == best))
    assert grid == (expected and {key: expected})


def test_a_plateau_is_no_edge():
    assert wider("SVC", {"C": [0.1, 1, 10]}, lambda _: 1.0) is None


def test_only_the_winners_grid_is_widened():
    grids = [{"kernel": ["linear"]}, {"kernel": ["poly"], "degree": {"range": [1, 4]}}]
    expected = {"kernel": ["poly"], "degree": [1, 2, 3, 4, 5, 6]}
    assert wider("SVC", grids, lambda params: params.get("degree", 0)) == expected


def test_a_huge_grid_is_moved_along_instead(monkeypatch):
    monkeypatch.setattr("foldwise.diagnostics.edges.MOST_CELLS", 8)
    assert wider("SVC", {"C": [1, 2, 3, 4]}, lambda params: params["C"]) == {"C": [4, 5, 6, 7]}


@pytest.mark.parametrize(
    ("key", "drawn", "direction", "expected"),
    [
        ("C", {"loguniform": [0.01, 100]}, 1, {"loguniform": [0.01, 10000]}),
        ("C", {"uniform": [1, 5]}, -1, {"uniform": [0.5, 5]}),
        ("C", {"uniform": [0, 5]}, -1, None),
        ("degree", {"randint": [1, 5]}, 1, {"randint": [1, 7]}),
        ("degree", {"randint": [1, 5]}, -1, None),
    ],
)
def test_a_distribution_is_stretched(key, drawn, direction, expected):
    how = {"kind": "random", "n_iter": 100}
    grid = wider("SVC", {key: drawn}, lambda p: direction * math.log(p[key]), search=how)
    assert grid == (expected and {key: expected})
