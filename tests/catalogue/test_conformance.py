"""Every entry, with its suggested grid, on a messy table, through to predict."""

import io
import pickle

import numpy as np
import pandas as pd
import pytest
from sklearn.base import clone

from foldwise.catalogue.listing import describe_all
from tests.made_tables import messy_table, problem_of

pytestmark = pytest.mark.filterwarnings("ignore")

ENTRIES = describe_all()
TABLES = {task: messy_table(90, task) for task in ("classification", "regression")}
# Length changes how long a fit takes, not whether it works.
LENGTHS = ("n_estimators", "max_iter", "thresholds")


def each_value_once(grid):
    longest = max(map(len, grid.values()), default=1)
    return [{key: values[i % len(values)] for key, values in grid.items()} for i in range(longest)]


def shortened(pipeline):
    keys = [key for key in pipeline.get_params() if key.endswith(LENGTHS)]
    return pipeline.set_params(**dict.fromkeys(keys, 3))


def check_runs(problem, table):
    """A candidate that leaves the preprocessing as it is starts from the last one's output."""
    train, holdout, fitted = problem.train, problem.holdout, None
    [scorer] = problem.search_data.scorers.values()
    for params in each_value_once(problem.space.grids[0]):
        assert problem.space.obstacle(params) is None
        built = problem.space.build(params)
        pipeline = shortened(clone(problem.search_data.estimator).set_params(**built))
        if not fitted or any(key.startswith("preprocessing") for key in built):
            fitted = pipeline.steps[0]
            X, held = fitted[1].fit_transform(train.X, train.y), fitted[1].transform(holdout.X)
        pipeline.steps[0] = fitted
        rest = pipeline[1:].fit(X.copy(), train.y)
        assert np.isfinite(scorer(rest, held.copy(), holdout.y))
    pipeline.steps[1:] = rest.steps
    stored = pickle.dumps(pipeline)
    assert b"foldwise" not in stored
    text = io.StringIO(table.frame.to_csv())
    plain = pd.read_csv(text, keep_default_na=False, na_values=[""], parse_dates=["joined"])
    predicted = pickle.loads(stored).predict(plain)
    assert len(predicted) == len(plain)
    assert set(predicted) <= {"no", "yes"} if problem.classes else np.isfinite(predicted).all()


@pytest.mark.parametrize(
    "entry", [e for e in ENTRIES if e.kind != "transformer"], ids=lambda e: e.name
)
def test_estimator(entry):
    table = TABLES["classification" if entry.kind == "classifier" else "regression"]
    problem = problem_of(table, entry.name, param_grid="auto")
    assert problem.space.size > 1
    check_runs(problem, table)


@pytest.mark.parametrize(
    "entry", [e for e in ENTRIES if e.kind == "transformer"], ids=lambda e: e.name
)
def test_transformer(entry):
    supervised = entry.name.startswith(("Select", "RFE", "Target"))
    grid = {f"step__{key}": values for key, values in entry.suggested_grid.items()}
    steps = [{"name": "step", "estimator": entry.name}]
    fields = {"steps": steps}
    if entry.name.endswith("Vectorizer"):
        blank = {"strategy": "constant", "fill_value": ""}
        steps.insert(0, {"name": "impute", "estimator": "SimpleImputer", "params": blank})
        branch = {"name": "words", "columns": ["note"], "steps": steps}
        fields = {"preprocessing": {"branches": [branch]}}
        grid = {f"preprocessing__words__{key}": values for key, values in grid.items()}
    for task, model in [("classification", "RidgeClassifier"), ("regression", "Ridge")][
        : 1 + supervised
    ]:
        check_runs(problem_of(TABLES[task], model, param_grid=grid, **fields), TABLES[task])
