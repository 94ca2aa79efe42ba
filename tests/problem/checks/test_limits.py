import pytest

from foldwise.errors import Invalid
from foldwise.settings import Settings
from tests.made_tables import problem_of

WIDE = {key: {"range": [1, 5000]} for key in ("n_neighbors", "leaf_size", "p")}
LOO = {"kind": "leave_one_out"}


@pytest.mark.parametrize(
    ("fields", "said"),
    [
        ({"param_grid": {"n_neighbors": {"range": [1, 10**15]}}}, "limit of candidates"),
        ({"param_grid": {"p": {"linspace": [1, 2, 10**15]}}}, "limit of candidates"),
        ({"param_grid": [{"p": {"range": [1, 90_000]}}] * 5000}, "limit of candidates"),
        ({"param_grid": WIDE}, "124,925,014,999 candidates"),
        ({"param_grid": {"p": {"range": [1, 10_000]}}, "cv": LOO}, "1,199,880 cells"),
        ({"param_grid": {"p": {"range": [1, 100]}}, "cv": LOO, "nested_cv": LOO}, "cells"),
        ({"cv": {"kind": "repeated_kfold", "n_repeats": 10**9}}, "Use fewer folds or repeats"),
        ({"param_grid": WIDE, "search": {"kind": "random", "n_iter": 10**9}}, "Lower n_iter"),
        ({"param_grid": {"p": {"uniform": [1, 2]}}}, "cannot draw from a distribution"),
        ({"search": {"n_iter": 5}}, "n_iter is for"),
        ({"search": {"kind": "halving", "factor": 1}}, "factor takes"),
        ({"search": {"kind": "halving"}, "cv": 30}, "starts from 180 training rows"),
    ],
)
def test_refuses(fields, said):
    with pytest.raises(Invalid, match=said):
        problem_of(**fields)


def test_the_limits_are_the_servers_and_inclusive():
    grid = {"n_neighbors": [1, 2, 3]}
    assert (
        problem_of(param_grid=grid, settings=Settings(max_candidates=3, max_cells=15)).space.size
        == 3
    )
    for settings in (Settings(max_candidates=2), Settings(max_cells=14)):
        with pytest.raises(Invalid, match="limit"):
            problem_of(param_grid=grid, settings=settings)


def test_a_random_search_counts_only_its_draws():
    problem = problem_of(param_grid=WIDE | {"n_neighbors": [3, 5]}, search={"kind": "random"})
    assert problem.space.size == 2 * 4999**2
    assert problem.spec.search.n_iter == 10
