"""Candidates that share a prefix and a sweep, turned into cells."""

import logging
from collections.abc import Sequence
from functools import partial
from time import perf_counter
from typing import Any, NamedTuple

import numpy as np
from sklearn import config_context

from foldwise.engine.candidates import CandidatePipeline, CandidateReader, CandidateStep
from foldwise.engine.capture_warnings import capture_warnings, drain
from foldwise.engine.coded_target import CodedTarget
from foldwise.engine.metric_formulas import Truth
from foldwise.engine.prediction_scorer import PredictionScorer, Scored
from foldwise.engine.prefix_cache import PrefixCache, SplitCache, Stage, take
from foldwise.engine.search_data import Cell, SearchData, Split
from foldwise.engine.sklearn_fallback import scored_cell
from foldwise.engine.sweeps import sharing
from foldwise.engine.sweeps.base import Answers, Fold, Predict

logger = logging.getLogger(__name__)


class SharedFitter:
    """What one process keeps between the units of a search. It lets the `SearchData` go."""

    def __init__(self, data: SearchData) -> None:
        self.recipes = CandidateReader(data.estimator)
        self.folds = PrefixCache(data)
        self.target = CodedTarget(data.y)
        self.y, self.kernel_bytes = data.y, data.kernel_bytes
        self.weights = None if data.sample_weight is None else np.asarray(data.sample_weight)
        self._scorers = data.scorers
        self._judges: dict[tuple[type, bool], PredictionScorer | None] = {}

    def run(
        self, split: Split, recipes: Sequence[CandidatePipeline], threads: int
    ) -> dict[int, Cell]:
        """Cells for a group of distinct models, by position. Any left out must be run alone."""
        try:
            group = self._group(split, recipes, threads)
            return group.cells() if group else {}
        except Exception:
            logger.debug("Shared work failed", exc_info=True)
            return {}

    def _group(
        self, split: Split, recipes: Sequence[CandidatePipeline], threads: int
    ) -> "_Group | None":
        started = perf_counter()
        prefix, model = recipes[0]
        judge = self._judge(model)
        if judge is None or (*prefix, model)[0].tags.input_tags.pairwise:
            return None
        visit = self.folds.visit(split)
        stage = self.folds.stage(visit, prefix, model)
        setting = _GroupInputs(
            judge, visit, stage, threads, (perf_counter() - started) / len(recipes)
        )
        return _Group(self, setting, [recipe.model for recipe in recipes])

    def _judge(self, model: CandidateStep) -> PredictionScorer | None:
        task = model.tags.estimator_type
        classifies = task == "classifier"
        readable = self.target.coded if classifies else self.target.numbers
        if task not in ("classifier", "regressor") or readable is None:
            return None
        if (key := (model.kind, classifies)) not in self._judges:
            self._judges[key] = PredictionScorer.of(
                self._scorers, model.kind, self.target, classifies
            )
        return self._judges[key]

    def truths(self, visit: SplitCache, classifies: bool) -> list[Truth]:
        """The right answers for each set of rows that is scored."""
        if classifies not in visit.memo:
            visit.memo[classifies] = self._truths(visit, classifies)
        return visit.memo[classifies]

    def _truths(self, visit: SplitCache, classifies: bool) -> list[Truth]:
        y: Any = self.target.numbers if not classifies else None
        classes: tuple = ()
        if classifies and self.target.coded:
            y, labels = self.target.coded
            classes = len(labels), np.flatnonzero(np.bincount(y[visit.train]))
        weights = self.weights
        return [
            Truth(y[rows], None if weights is None else weights[rows].astype(np.float64), *classes)
            for rows in visit.scored
        ]


class _GroupInputs(NamedTuple):
    judge: PredictionScorer
    visit: SplitCache
    stage: Stage
    threads: int
    seconds: float  # each candidate's share of the preprocessing


class _Outcome(NamedTuple):
    scores: list[list[Scored]]
    fit_seconds: float
    score_seconds: float
    warnings: tuple[str, ...]


class _Group:
    """Models on one preprocessed split: by their sweep where it answers, else one by one."""

    def __init__(
        self, runner: SharedFitter, setting: _GroupInputs, steps: Sequence[CandidateStep]
    ) -> None:
        self._runner, self._setting, self._steps = runner, setting, steps
        self._classifies = steps[0].tags.estimator_type == "classifier"
        self._coded = self._classifies and all(map(runner.target.can_code_for, steps))
        self._truths = runner.truths(setting.visit, self._classifies)

    def cells(self) -> dict[int, Cell]:
        """The cell of each model that could be fitted and asked."""
        checked = all(step.native and step.valid for step in self._steps)
        with config_context(skip_parameter_validation=checked or None):
            outcomes = self._by_sweep()
            for at, step in enumerate(self._steps):
                if at not in outcomes:
                    model = self._build(step)
                    if alone := self._collect(self._plainly(step, model), [model]):
                        outcomes[at] = alone[0]
        return {at: self._cell(outcome) for at, outcome in outcomes.items()}

    def _by_sweep(self) -> dict[int, _Outcome]:
        sweep = sharing(self._steps[0]).sweep
        if sweep is None:
            return {}
        models = [self._build(step) for step in self._steps]
        outcomes = self._collect(sweep.run(self._fold(self._steps[0]), models), models)
        if not sweep.one_fit or not outcomes:
            return outcomes
        costs = {at: sharing(self._steps[at]).cost for at in outcomes}
        rate = sum(each.fit_seconds for each in outcomes.values()) / sum(costs.values())
        heard = tuple(text for each in outcomes.values() for text in each.warnings)
        return {
            at: _Outcome(each.scores, rate * costs[at], each.score_seconds, heard)
            for at, each in outcomes.items()
        }

    def _plainly(self, step: CandidateStep, model: Any) -> Answers:
        fold = self._fold(step)
        fold.fit(model)
        if self._classifies and not np.array_equal(model.classes_, self._fitted_classes()):
            raise ValueError("The model does not have the classes of its training rows.")
        yield 0, fold.ask(model)

    def _fitted_classes(self) -> np.ndarray:
        fitted, coded = self._truths[0].fitted, self._runner.target.coded
        return fitted if self._coded or not coded else coded[1][fitted]

    def _build(self, step: CandidateStep) -> Any:
        return self._runner.target.build_coded(step) if self._coded else step.build()

    def _fold(self, step: CandidateStep) -> Fold:
        runner, (_, visit, stage, threads, _) = self._runner, self._setting
        X, *queries = stage.parts_for(step)
        y = runner.target.coded[0] if self._coded and runner.target.coded else runner.y
        weights = None if runner.weights is None else runner.weights[visit.train]
        return Fold(
            X, take(y, visit.train), weights, queries, threads, runner.kernel_bytes, stage.memo
        )

    def _collect(self, answers: Answers, models: Sequence[Any]) -> dict[int, _Outcome]:
        """Score answers as they come, until they end or fail."""
        outcomes = {}
        with capture_warnings() as log:
            try:
                started = perf_counter()
                for at, predict in answers:
                    fitted, heard = perf_counter(), drain(log)
                    scores = self._score(models[at], predict)
                    log.clear()
                    scored = perf_counter()
                    outcomes[at] = _Outcome(scores, fitted - started, scored - fitted, heard)
                    started = scored
            except Exception:
                logger.debug("Shared work on %s failed", type(models[0]).__name__, exc_info=True)
        return outcomes

    def _score(self, model: Any, predict: Predict) -> list[list[Scored]]:
        judge, scored = self._setting.judge, self._setting.visit.scored
        return [
            judge.score(model, partial(self._respond, predict, query), truth, scored[query])
            for query, truth in enumerate(self._truths)
        ]

    def _respond(self, predict: Predict, query: int, method: str) -> np.ndarray:
        response = np.asarray(predict(method, query))
        if len(response) != len(self._truths[query].y):
            raise ValueError("The model did not answer for each row.")
        if method == "predict" and self._classifies and not self._coded:
            return self._runner.target.code(response)
        return response

    def _cell(self, outcome: _Outcome) -> Cell:
        return scored_cell(
            outcome.scores,
            fit_seconds=self._setting.seconds + outcome.fit_seconds,
            score_seconds=outcome.score_seconds,
            warnings=tuple(dict.fromkeys(self._setting.stage.warnings + outcome.warnings)),
        )
