"""Other ways to run a job's own pipeline on its own rows and splits, refit included.

Each returns the split scores, a row for each candidate.
"""

import tempfile

import numpy as np
from sklearn.base import clone
from sklearn.model_selection import GridSearchCV, cross_val_score
from threadpoolctl import threadpool_limits

from foldwise.problem.definition import Problem


class Search:
    """A job in scikit-learn's terms."""

    def __init__(self, problem: Problem) -> None:
        self.pipeline, self.X, self.y = (
            problem.search_data.estimator,
            problem.search_data.X,
            problem.search_data.y,
        )
        self.candidates = [problem.space.build(params) for params in problem.space.candidates()]
        self.grid = [{key: [value] for key, value in each.items()} for each in self.candidates]
        self.cv = [(split.train, split.test) for split in problem.splits]
        [self.scorer] = problem.search_data.scorers.values()

    def run(self, kind: type, pipeline, **options) -> np.ndarray:
        search = kind(pipeline, self.grid, scoring=self.scorer, cv=self.cv, **options)
        results = search.fit(self.X, self.y).cv_results_
        return np.column_stack([results[f"split{i}_test_score"] for i in range(len(self.cv))])


def grid_search(search: Search) -> np.ndarray:
    return search.run(GridSearchCV, search.pipeline, n_jobs=-1)


def cached_pipeline(search: Search) -> np.ndarray:
    with tempfile.TemporaryDirectory() as cache:
        return search.run(GridSearchCV, clone(search.pipeline).set_params(memory=cache), n_jobs=-1)


def optuna_grid(search: Search) -> np.ndarray:
    """Trials in turn, each with its folds on all cores: Optuna's own `n_jobs` are threads."""
    import optuna

    optuna.logging.set_verbosity(optuna.logging.WARNING)
    positions = list(range(len(search.candidates)))
    scores = np.empty((len(positions), len(search.cv)))

    def build(at: int):
        return clone(search.pipeline).set_params(**search.candidates[at])

    def objective(trial: optuna.Trial) -> float:
        at = trial.suggest_categorical("candidate", positions)
        options = {"scoring": search.scorer, "cv": search.cv, "n_jobs": -1}
        scores[at] = cross_val_score(build(at), search.X, search.y, **options)
        return scores[at].mean()

    sampler = optuna.samplers.GridSampler({"candidate": positions}, seed=0)
    study = optuna.create_study(sampler=sampler, direction="maximize")
    study.optimize(objective)
    build(study.best_params["candidate"]).fit(search.X, search.y)
    return scores


def dask_ml(search: Search) -> np.ndarray:
    from dask_ml.model_selection import GridSearchCV as DaskGridSearchCV

    with threadpool_limits(1):  # its threads already fill the cores
        return search.run(DaskGridSearchCV, search.pipeline, n_jobs=-1)


PEERS = {
    "sklearn": grid_search,
    "memory": cached_pipeline,
    "optuna": optuna_grid,
    "dask-ml": dask_ml,
}
