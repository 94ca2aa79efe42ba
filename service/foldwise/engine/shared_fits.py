"""Fits and scores a group of candidates on one split, doing their common work once."""

from collections.abc import Sequence
from functools import cache, partial
from time import perf_counter
from typing import Any, NamedTuple

import numpy as np
from sklearn import config_context

from foldwise.engine.candidates import CandidatePipeline, CandidateReader, CandidateStep
from foldwise.engine.capture_warnings import capture_warnings, drain
from foldwise.engine.coded_target import CodedTarget
from foldwise.engine.fast_paths import FastPathUnavailable, report_failure
from foldwise.engine.members import quicker_members
from foldwise.engine.metric_formulas import Truth
from foldwise.engine.prediction_scorer import PredictionScorer, Scored
from foldwise.engine.prefix_cache import PrefixCache, SplitCache, Stage, take
from foldwise.engine.search_data import Cell, SearchData, Split
from foldwise.engine.sklearn_fallback import scored_cell
from foldwise.engine.sweeps import sharing
from foldwise.engine.sweeps.base import Fold, Predict, Predictors, Sweep
from foldwise.engine.sweeps.self_check import passes_self_check


class SharedFitter:
    """What one process keeps between the units of a search.

    It holds no reference to the `SearchData`, so that it is freed when that is.
    """

    def __init__(self, data: SearchData) -> None:
        self.reader = CandidateReader(data.estimator)
        self.prefixes = PrefixCache(data)
        self.target = CodedTarget(data.y)
        self.y, self.kernel_bytes = data.y, data.kernel_bytes
        self.weights = None if data.sample_weight is None else np.asarray(data.sample_weight)
        self.keeps_responses = data.keeps_responses
        self._stock_scorers = data.scorers
        self._scorers: dict[tuple[type, bool], PredictionScorer] = {}

    def run(
        self, split: Split, group: Sequence[CandidatePipeline], threads: int
    ) -> Sequence[Cell | Exception]:
        """For each of a group's distinct models, its cell, or the error that left it without."""
        try:
            return self._prepare(split, group, threads).run()
        except Exception as error:
            return [error] * len(group)

    def _prepare(
        self, split: Split, group: Sequence[CandidatePipeline], threads: int
    ) -> "_GroupFitter":
        started = perf_counter()
        prefix, model = group[0]
        scorer = self._scorer_for(model)
        if (*prefix, model)[0].tags.input_tags.pairwise:
            raise FastPathUnavailable("A precomputed kernel is split by columns as well as rows.")
        cache = self.prefixes.for_split(split)
        stage = self.prefixes.stage(cache, prefix, model)
        inputs = _GroupInputs(
            scorer, cache, stage, threads, (perf_counter() - started) / len(group)
        )
        return _GroupFitter(self, inputs, [pipeline.model for pipeline in group])

    def _scorer_for(self, model: CandidateStep) -> PredictionScorer:
        task = model.tags.estimator_type
        classifies = task == "classifier"
        readable = self.target.coded if classifies else self.target.numbers
        if task not in ("classifier", "regressor") or readable is None:
            raise FastPathUnavailable("The target is not one column of classes or of numbers.")
        if (key := (model.kind, classifies)) not in self._scorers:
            self._scorers[key] = PredictionScorer(
                self._stock_scorers, model.kind, self.target, classifies
            )
        return self._scorers[key]

    def truths(self, cache: SplitCache, classifies: bool) -> list[Truth]:
        """The right answers for each set of rows that is scored."""
        if classifies not in cache.memo:
            cache.memo[classifies] = self._truths(cache, classifies)
        return cache.memo[classifies]

    def _truths(self, cache: SplitCache, classifies: bool) -> list[Truth]:
        y: Any = self.target.numbers if not classifies else None
        classes: tuple = ()
        if classifies and self.target.coded:
            y, labels = self.target.coded
            classes = len(labels), np.flatnonzero(np.bincount(y[cache.train]))
        weights = self.weights
        return [
            Truth(y[rows], None if weights is None else weights[rows].astype(np.float64), *classes)
            for rows in cache.scored
        ]


class _GroupInputs(NamedTuple):
    """What the models of a group have in common on one split."""

    scorer: PredictionScorer
    cache: SplitCache
    stage: Stage
    threads: int
    seconds: float  # each candidate's share of the preprocessing


class _GroupFitter:
    """Fits models on one preprocessed split: by their sweep where it answers, else one by one."""

    def __init__(
        self, fitter: SharedFitter, inputs: _GroupInputs, steps: Sequence[CandidateStep]
    ) -> None:
        self._fitter, self._inputs, self._steps = fitter, inputs, steps
        self._classifies = steps[0].tags.estimator_type == "classifier"
        self._coded = self._classifies and all(map(fitter.target.can_code_for, steps))
        self._truths = fitter.truths(inputs.cache, self._classifies)

    def run(self) -> list[Cell | Exception]:
        """The cell of each model, or the error of its own fit or prediction."""
        validated = all(step.native and step.valid for step in self._steps)
        sweep = sharing(self._steps[0]).sweep
        with config_context(skip_parameter_validation=validated or None):
            swept, failure = self._run_sweep(sweep) if sweep else ({}, None)
            results = [swept.get(at) or self._run_one(step) for at, step in enumerate(self._steps)]
        # A model that cannot be fitted by itself either is what made the sweep raise.
        if sweep and failure and all(isinstance(result, Cell) for result in results):
            report_failure(sweep.path, failure)
        return [self._with_prefix(each) if isinstance(each, Cell) else each for each in results]

    def _run_sweep(self, sweep: Sweep) -> tuple[dict[int, Cell], Exception | None]:
        """The cells that the sweep gave, by position, and the error that ended it, if one did."""
        cells: dict[int, Cell] = {}
        failure = None
        if passes_self_check(sweep, self._steps[0].kind):
            models = [self._build(step) for step in self._steps]
            try:
                self._score_into(cells, self._fit_all(sweep, models), models)
            except Exception as error:
                failure = error
        return self._share_one_fit(cells) if sweep.one_fit and cells else cells, failure

    def _fit_all(self, sweep: Sweep, models: Sequence[Any]) -> Predictors:
        """As a generator, so that work which a sweep does before its first answer is timed too."""
        yield from sweep.run(self._fold(self._steps[0]), models)

    def _share_one_fit(self, cells: dict[int, Cell]) -> dict[int, Cell]:
        """Divide one fit's time among its models by their costs, and give each its warnings."""
        costs = {at: sharing(self._steps[at]).cost for at in cells}
        rate = sum(cell.fit_seconds for cell in cells.values()) / sum(costs.values())
        warnings = tuple(text for cell in cells.values() for text in cell.warnings)
        return {
            at: cell._replace(fit_seconds=rate * costs[at], warnings=warnings)
            for at, cell in cells.items()
        }

    def _run_one(self, step: CandidateStep) -> Cell | Exception:
        cells: dict[int, Cell] = {}
        try:
            model = self._build(step)
            self._score_into(cells, self._fit_one(step, model), [model])
        except Exception as error:
            return error
        return cells[0]

    def _fit_one(self, step: CandidateStep, model: Any) -> Predictors:
        fold = self._fold(step)
        with quicker_members(model, fold.threads, fold.kernel_bytes):
            fold.fit(model)
        classes = getattr(model, "classes_", ())
        if self._classifies and not np.array_equal(classes, self._fitted_classes()):
            raise FastPathUnavailable("The model does not have the classes of its training rows.")
        yield 0, fold.predictor(model)

    def _fitted_classes(self) -> np.ndarray:
        fitted, coded = self._truths[0].fitted, self._fitter.target.coded
        return fitted if self._coded or not coded else coded[1][fitted]

    def _build(self, step: CandidateStep) -> Any:
        return self._fitter.target.build_coded(step) if self._coded else step.build()

    def _fold(self, step: CandidateStep) -> Fold:
        fitter, (_, cache, stage, threads, _) = self._fitter, self._inputs
        X, *queries = stage.parts_for(step)
        y = fitter.target.coded[0] if self._coded and fitter.target.coded else fitter.y
        weights = None if fitter.weights is None else fitter.weights[cache.train]
        return Fold(
            X, take(y, cache.train), weights, queries, threads, fitter.kernel_bytes, stage.memo
        )

    def _score_into(
        self, cells: dict[int, Cell], predictors: Predictors, models: Sequence[Any]
    ) -> None:
        """Add each model's cell as soon as it is fitted, so that a later error does not lose it."""
        with capture_warnings() as log:
            started = perf_counter()
            for at, predict in predictors:
                fitted, warnings = perf_counter(), drain(log)
                predict = cache(predict) if self._fitter.keeps_responses else predict
                scores = self._score(models[at], predict)
                response = self._kept(models[at], predict)
                log.clear()
                scored = perf_counter()
                cells[at] = scored_cell(
                    scores,
                    fit_seconds=fitted - started,
                    score_seconds=scored - fitted,
                    warnings=warnings,
                    response=response,
                )
                started = scored

    def _kept(self, model: Any, predict: Predict) -> np.ndarray | None:
        """The test rows' predictions, with a column for every class, seen in training or not."""
        if not self._fitter.keeps_responses:
            return None
        if not self._classifies:
            return self._response(predict, 0, "predict").astype(float)
        if not hasattr(model, "predict_proba"):
            return None
        y, _, classes, fitted = self._truths[0]
        probabilities = np.zeros((len(y), classes), dtype=np.float32)
        probabilities[:, fitted] = self._response(predict, 0, "predict_proba")
        return probabilities

    def _score(self, model: Any, predict: Predict) -> list[list[Scored]]:
        scorer, scored = self._inputs.scorer, self._inputs.cache.scored
        return [
            scorer.score(model, partial(self._response, predict, query), truth, scored[query])
            for query, truth in enumerate(self._truths)
        ]

    def _response(self, predict: Predict, query: int, method: str) -> np.ndarray:
        response = np.asarray(predict(method, query))
        if len(response) != len(self._truths[query].y):
            raise ValueError("The model did not answer for each row.")
        if method == "predict" and self._classifies and not self._coded:
            return self._fitter.target.code(response)
        return response

    def _with_prefix(self, cell: Cell) -> Cell:
        """The cell with the preprocessing's time and warnings added."""
        return cell._replace(
            fit_seconds=self._inputs.seconds + cell.fit_seconds,
            warnings=tuple(dict.fromkeys(self._inputs.stage.warnings + cell.warnings)),
        )
