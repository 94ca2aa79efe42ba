"""`GridSearchCV` without its repeated work, for notebooks and scripts."""

import builtins
import warnings
from collections.abc import Iterable, Iterator, Sequence
from itertools import chain
from operator import attrgetter
from time import perf_counter
from typing import Any

import numpy as np
from joblib import effective_n_jobs
from sklearn import exceptions, get_config
from sklearn.base import clone, is_classifier
from sklearn.model_selection import GridSearchCV, ParameterGrid, check_cv
from sklearn.pipeline import Pipeline
from sklearn.utils import indexable
from sklearn.utils.parallel import Parallel, delayed

from foldwise.columns.training import FastStepFitter
from foldwise.engine import sklearn_private as private
from foldwise.engine.fast_paths import report_failure
from foldwise.engine.fitting import fit_candidate, run_unit
from foldwise.engine.grouping import plan
from foldwise.engine.search_data import Cell, SearchData, Split

_BATCHES_PER_WORKER = 4
_PRIVATE_NAMES = (
    *("_MultimetricScorer", "_check_sample_weight", "_fit_and_score", "_num_samples"),
    "_warn_or_raise_about_fit_failures",
)
_PRIVATE_METHODS = (
    *("_format_results", "_get_routed_params_for_fit", "_get_scorers", "_select_best_index"),
    "_validate_params",
)

Batch = list[tuple[int, list[int]]]  # splits, each with the candidates to run on it


class SharedGridSearchCV(GridSearchCV):
    """A `GridSearchCV` that shares preprocessing, fits and predictions between candidates.

    It has the same parameters, fitted attributes and scores. With metadata routing, callbacks,
    `verbose`, a callable `scoring`, no target, or fit parameters other than `groups` and a bare
    estimator's `sample_weight`, it runs the ordinary search.

    Parameters
    ----------
    estimator : estimator object
        The model or pipeline to tune. It is cloned, and never fitted itself.
    param_grid : dict or list of dicts
        Each parameter's name and the values to try. A list searches several grids.
    scoring : str, callable, list, tuple or dict, default=None
        One metric or several, by name or as scorers. None uses the estimator's `score`.
    n_jobs : int, default=None
        How many processes fit at once; -1 uses every core. Spare cores become threads.
    refit : bool, str or callable, default=True
        Whether to fit the best candidate on all rows, as `best_estimator_`. With several metrics,
        name the one that chooses. A callable takes `cv_results_` and returns the best index.
    cv : int, splitter or iterable, default=None
        A number of folds (None is five), a splitter, or pairs of training and test rows.
    verbose : int, default=0
        Above 0, progress is printed by the ordinary search, and nothing is shared.
    pre_dispatch : int or str, default="2*n_jobs"
        How many batches of fits joblib queues ahead.
    error_score : "raise" or number, default=np.nan
        The score of a fit that fails, or "raise" to stop at its error.
    return_train_score : bool, default=False
        Whether `cv_results_` also has scores on the training rows.

    Attributes
    ----------
    cv_results_, best_estimator_, best_params_, best_score_, best_index_
        As in `GridSearchCV`, like its other attributes. The time of a shared fit is divided among
        the candidates that it served.
    """

    def fit(self, X: Any, y: Any = None, **params: Any) -> "SharedGridSearchCV":
        """Score every candidate on every split, and refit the best.

        Parameters
        ----------
        X : array-like, sparse matrix or DataFrame of shape (n_samples, n_features)
            The rows to search on.
        y : array-like of shape (n_samples,), default=None
            The target.
        **params : dict
            `groups` for the splitter, and arguments of the estimator's `fit`.

        Returns
        -------
        self : SharedGridSearchCV
            The fitted search.
        """
        if y is None or not self._can_share(params) or not _has_private_names():
            return super().fit(X, y, **params)
        self._validate_params()
        scorers, metric = self._get_scorers()
        self.multimetric_ = isinstance(scorers, private._MultimetricScorer)
        self.scorer_ = scorers._scorers if self.multimetric_ else scorers
        X, y = indexable(X, y)
        routed = self._get_routed_params_for_fit(params)
        data = self._data(X, y, params.get("sample_weight"))
        splits = self._splits(data, routed.splitter.split)
        candidates = list(ParameterGrid(self.param_grid))
        if not splits or not candidates:
            return super().fit(X, y, **params)
        cells = self._evaluate(data, splits, candidates)
        results = [
            self._result(cells[at, split])
            or self._repeat(data, splits[split], candidate, scorers, routed)
            for at, candidate in enumerate(candidates)
            for split in range(len(splits))
        ]
        private._warn_or_raise_about_fit_failures(results, self.error_score)
        _warn_again(cells.values())
        self.cv_results_ = self._format_results(candidates, len(splits), results)
        self._choose(metric)
        if self.refit:
            self._refit(data)
        return self

    def _can_share(self, params: dict[str, Any]) -> bool:
        known = {"groups"} if isinstance(self.estimator, Pipeline) else {"groups", "sample_weight"}
        watched = self.verbose or hasattr(self, "_skl_callbacks")
        routed = get_config()["enable_metadata_routing"]
        opaque = callable(self.scoring) and not private.has_parts(self.scoring)
        # Shared fits hold weights as an array, and a user's own metric could tell the difference.
        scorers = self.scoring.values() if isinstance(self.scoring, dict) else [self.scoring]
        converted = not isinstance(params.get("sample_weight"), np.ndarray | None)
        opaque |= converted and any(map(_is_users_own, scorers))
        return params.keys() <= known and not (watched or routed or opaque)

    def _data(self, X: Any, y: Any, weights: Any) -> SearchData:
        scorers = self.scorer_ if self.multimetric_ else {"score": self.scorer_}
        weights = None if weights is None else private._check_sample_weight(weights, X)
        return SearchData(
            clone(self.estimator),
            X,
            y,
            scorers,
            weights,
            self.return_train_score,
            step_fitter=FastStepFitter,
        )

    def _splits(self, data: SearchData, params: dict[str, Any]) -> list[Split]:
        cv = check_cv(self.cv, data.y, classifier=is_classifier(self.estimator))
        rows = private._num_samples(data.X)
        places = np.arange(rows)  # a split may also be a pair of masks or lists
        pairs = cv.split(data.X, data.y, **params)
        splits = [Split.of(places[train], places[test], rows) for train, test in pairs]
        self.n_splits_ = len(splits)
        return splits

    def _evaluate(
        self, data: SearchData, splits: Sequence[Split], candidates: Sequence[dict]
    ) -> dict[tuple[int, int], Cell]:
        workers = effective_n_jobs(self.n_jobs)
        wanted = 1 if workers == 1 else workers * _BATCHES_PER_WORKER
        batches = list(_batches(plan(data, candidates), len(splits), wanted))
        threads = max(1, workers // len(batches))
        done = Parallel(n_jobs=self.n_jobs, pre_dispatch=self.pre_dispatch)(
            delayed(_run_batch)(
                data,
                [(splits[split], [candidates[at] for at in members]) for split, members in batch],
                threads,
            )
            for batch in batches
        )
        places = ((at, split) for split, members in chain(*batches) for at in members)
        return dict(zip(places, chain(*done), strict=True))

    def _result(self, cell: Cell) -> dict[str, Any] | None:
        """A cell in the form of `_fit_and_score`, unless it failed."""
        if cell.error:
            return None
        result: dict[str, Any] = {
            "fit_time": cell.fit_seconds,
            "score_time": cell.score_seconds,
            "fit_error": None,
        }
        for key, scores in (("test_scores", cell.test), ("train_scores", cell.train)):
            if scores is not None:
                named = self.multimetric_
                result[key] = dict(zip(self.scorer_, scores, strict=True)) if named else scores[0]
        return result

    def _repeat(
        self, data: SearchData, split: Split, candidate: dict, scorers: Any, routed: Any
    ) -> dict:
        """Run a failed cell the ordinary way, for its exception, warning and `error_score`."""
        return private._fit_and_score(
            clone(data.estimator),
            data.X,
            data.y,
            scorer=scorers,
            train=split.train,
            test=split.test,
            verbose=0,
            parameters=candidate,
            fit_params=routed.estimator.fit,
            score_params=routed.scorer.score,
            return_train_score=self.return_train_score,
            return_times=True,
            error_score=self.error_score,
        )

    def _choose(self, metric: str) -> None:
        if self.refit or not self.multimetric_:
            self.best_index_ = self._select_best_index(self.refit, metric, self.cv_results_)
            self.best_params_ = self.cv_results_["params"][self.best_index_]
            if not callable(self.refit):
                self.best_score_ = self.cv_results_[f"mean_test_{metric}"][self.best_index_]

    def _refit(self, data: SearchData) -> None:
        started, threads = perf_counter(), effective_n_jobs(self.n_jobs)
        self.best_estimator_ = fit_candidate(
            data, self.best_params_, data.X, data.y, data.sample_weight, threads
        )
        self.refit_time_ = perf_counter() - started
        if hasattr(self.best_estimator_, "feature_names_in_"):
            self.feature_names_in_ = self.best_estimator_.feature_names_in_


def _is_users_own(scorer: Any) -> bool:
    metric = private.scorer_parts(scorer).metric if private.has_parts(scorer) else None
    module = getattr(metric, "__module__", None) or ""
    return callable(scorer) and not module.startswith("sklearn.")


def _has_private_names() -> bool:
    """Whether this scikit-learn has all that the shared search borrows from the ordinary one."""
    try:
        attrgetter(*_PRIVATE_NAMES)(private)
        attrgetter(*_PRIVATE_METHODS)(GridSearchCV)
    except (AttributeError, ImportError) as error:
        report_failure("SharedGridSearchCV", error)
        return False
    return True


def _batches(groups: Sequence[tuple[int, ...]], splits: int, wanted: int) -> Iterator[Batch]:
    """About so many batches: of whole splits where there are enough, else of parts of one."""
    if splits >= wanted:
        everyone = list(chain(*groups))
        for first in range(wanted):
            yield [(split, everyone) for split in range(first, splits, wanted)]
        return
    parts = min(len(groups), -(-wanted // splits))
    for split in range(splits):
        for first in range(parts):
            yield [(split, list(chain(*groups[first::parts])))]


def _run_batch(
    data: SearchData, units: Sequence[tuple[Split, list[dict]]], threads: int
) -> list[Cell]:
    return [cell for split, members in units for cell in run_unit(data, split, members, threads)]


def _warn_again(cells: Iterable[Cell]) -> None:
    """Raise each distinct warning of the fits once, in its own category where that is known."""
    for text in dict.fromkeys(text for cell in cells for text in cell.warnings):
        name, _, message = text.partition(": ")
        category = getattr(exceptions, name, None) or getattr(builtins, name, UserWarning)
        warnings.warn(message, category, stacklevel=3)
