"""A plain scikit-learn script that repeats a job."""

import re
from collections.abc import Iterator, Sequence
from typing import Any

import numpy as np
from sklearn import model_selection
from sklearn.metrics import get_scorer

from foldwise.catalogue.scorers import response_methods
from foldwise.engine import sklearn_private as private
from foldwise.problem.definition import Problem
from foldwise.problem.portable.threshold import at_threshold, scoring_at_threshold
from foldwise.reports.grids import one_by_one, preprocessing_variable, stock_grids
from foldwise.reports.script_rows import RowsWriter
from foldwise.reports.source import Code, PythonSource
from foldwise.schemas.common import Params
from foldwise.schemas.datasets import Dataset
from foldwise.schemas.scoring import Metric, name_of
from foldwise.search.strategies.simplicity import complexities
from foldwise.search.trials import Trial

_PLAIN_NAME = re.compile(r"[a-z][a-z0-9_]*")
_WEIGHTED = '''
def alone(scorer):
    """GridSearchCV passes no weights to the scorers of a pipeline, so look them up by row."""
    return lambda model, X, y: scorer(model, X, y, sample_weight=data.loc[X.index, weight])
'''
_UNSHARED = '''
def alone(scorer):
    """Keeps GridSearchCV from giving one scorer the probabilities of another's positive class."""
    return lambda model, X, y: scorer(model, X, y)
'''
_SIMPLEST = '''
def simplest(results):
    """The simplest candidate within one standard error of the best."""
    means = results["mean_test_{name}"]
    best = np.nanargmax(means)
    splits = sum(key.startswith("split") and key.endswith("test_{name}") for key in results)
    error = results["std_test_{name}"][best] / np.sqrt(max(splits - 1, 1))
    close = np.flatnonzero(means >= means[best] - error)
    return min(close, key=lambda index: (complexity[index], -means[index]))
'''


def script(
    problem: Problem, dataset: Dataset, trials: Sequence[Trial] = (), winner: Params | None = None
) -> str:
    """scikit-learn has no `bayes` or `race`: given `trials`, the script scores their finalists.

    That of an automatic search scores and fits its `winner`.
    """
    writer = _ScriptWriter(problem, dataset.id, trials, winner)
    parts = (writer.data.rows, writer.pipeline, writer.scoring, writer.search, writer.report)
    body = ["\n".join(part()) for part in parts]
    head = writer.data.head()
    return "\n\n".join([head, writer.source.imports(), *writer.source.definitions(), *body]) + "\n"


class _ScriptWriter:
    """Writes a job's script. Each public method yields the lines of one paragraph."""

    def __init__(
        self, problem: Problem, dataset_id: str, trials: Sequence[Trial], winner: Params | None
    ) -> None:
        self.source = PythonSource()
        self._call = self.source.call
        self.data = RowsWriter(problem, dataset_id, self.source)
        self._problem, self._spec = problem, problem.spec
        self._kind = self._spec.search.kind
        self._proposed = [trial.params for trial in trials if self._kind in ("bayes", "race")]
        # The positions of those to score, where scikit-learn could not choose them by itself.
        self._scored = [
            at for at in range(len(self._proposed)) if self._kind == "bayes" or trials[at].complete
        ]
        self._tried = [self._proposed[at] for at in self._scored]
        if self._spec.is_automatic and winner:
            self._tried = [winner]
        self._several = len(self._spec.metrics) > 1 and self._kind != "halving"
        self._column = self._spec.metrics[0] if self._several else "score"

    def pipeline(self) -> Iterator[str]:
        kind, definition = self.data.pipeline_class()
        yield from definition
        steps = dict(self._problem.search_data.estimator.steps)
        if "preprocessing" in steps:
            yield from self._preprocessing("preprocessing", steps["preprocessing"])
            steps["preprocessing"] = Code("preprocessing")
        yield self.source.assign("pipeline", self._call(kind, list(steps.items())))
        inputs = self._problem.space.inputs
        is_auto = self._spec.estimator == "auto"
        needed = set(map(inputs.other_name, self._candidates()) if is_auto else inputs.others)
        for name, other in inputs.others.items():
            if name in needed:
                yield ""
                yield from self._preprocessing(preprocessing_variable(name), other.preprocessing())

    def scoring(self) -> Iterator[str]:
        scorers = {name_of(entry): self._scorer(entry) for entry in self._spec.scoring_entries}
        if self._spec.threshold is not None:
            scorers = {
                name: self._with_threshold(scoring_at_threshold, s) for name, s in scorers.items()
            }
        if self._spec.sample_weight or self._positive_classes_differ():
            yield (_WEIGHTED if self._spec.sample_weight else _UNSHARED) + "\n"
            scorers = {name: self._call(Code("alone"), each) for name, each in scorers.items()}
        yield self.source.assign("scorers", scorers)

    def search(self) -> Iterator[str]:
        one_each = self._tried or self._spec.estimator == "auto"
        grids = None if one_each else stock_grids(self._problem.space, self.source)
        options: Params = {"scoring": Code("scorers") if self._several else self._first_scorer()}
        options["cv"] = self.data.splitter(self._spec.cv, self._problem.cv)
        if self._spec.select == "one_standard_error" and self._kind != "halving":
            yield from self._simplest()
            options["refit"] = Code("simplest")
        elif self._several:
            options["refit"] = self._column
        if self._spec.return_train_score != (self._kind == "halving"):
            options["return_train_score"] = self._spec.return_train_score
        yield from self._notes()
        kind, own = self._searcher(listed=grids is None)
        grids = grids or one_by_one(self._problem.space, self._candidates())
        yield self.source.assign("param_grid", grids if len(grids) > 1 else grids[0])
        given = Code("pipeline"), Code("param_grid")
        yield self.source.assign("search", self._call(kind, *given, **own, **options, n_jobs=-1))
        yield self.source.line(
            self._call(Code("search.fit"), Code("X"), Code("y"), **self._fit_params())
        )

    def report(self) -> Iterator[str]:
        yield "model = search.best_estimator_"
        yield f'best_score = search.cv_results_["mean_test_{self._column}"][search.best_index_]'
        yield 'print("best_params:", search.best_params_)'
        yield 'print("best_score:", best_score)'
        if self._problem.holdout:
            yield "X_holdout, y_holdout = holdout[features], holdout[target]"
            yield "holdout_scores = {k: f(model, X_holdout, y_holdout) for k, f in scorers.items()}"
            yield 'print("holdout_scores:", holdout_scores)'
        if self._spec.nested_cv is not None:
            yield self.source.assign("\nnested_scores", self._nested())
            yield 'print("nested_score:", nested_scores.mean())'
        if self._problem.holdout and self._spec.refit_on == "all":
            weights = ", model__sample_weight=rows[weight]" if self._spec.sample_weight else ""
            yield f"\nrows = {self.source.module('pandas')}.concat([train, holdout])"
            yield f"model.fit(rows[features], rows[target]{weights})"
        if self._spec.threshold is not None:
            yield self.source.assign("model", self._with_threshold(at_threshold, Code("model")))

    def _with_threshold(self, function: Any, argument: Any) -> Any:
        threshold, positive = self._spec.threshold, self._spec.positive_label
        return self._call(function, argument, threshold=threshold, pos_label=positive)

    def _preprocessing(self, variable: str, step: Any) -> Iterator[str]:
        """A statement for each branch. Only a plain name becomes part of a variable's name."""
        branches = []
        for number, (name, branch, columns) in enumerate(step.transformers, start=1):
            if branch != "passthrough":
                own = f"{name}_steps" if _PLAIN_NAME.fullmatch(name) else f"branch_{number}"
                yield self.source.assign(own, branch)
                branch = Code(own)
            every = columns == list(self._problem.train.X)
            branches.append((name, branch, Code("features") if every else columns))
        arguments = step.get_params(deep=False) | {"transformers": branches}
        yield self.source.assign(variable, self.source.construct(type(step), arguments))

    def _scorer(self, entry: str | Metric) -> Any:
        scorer = self._problem.search_data.scorers[name_of(entry)]
        plain = isinstance(entry, str) and repr(scorer) == repr(get_scorer(entry))
        return self._call(get_scorer, entry) if plain else scorer

    def _first_scorer(self) -> Code:
        return Code(f"scorers[{self.source.line(self._spec.metrics[0])}]")

    def _positive_classes_differ(self) -> bool:
        """Whether scorers could want the confidences of different classes."""
        scorers, classes = self._problem.search_data.scorers.values(), self._problem.classes
        confident = sum(response_methods(scorer) != ("predict",) for scorer in scorers)
        named = [private.scorer_parts(scorer).options.get("pos_label") for scorer in scorers]
        return confident > 1 and classes is not None and classes[0] in named

    def _candidates(self) -> list[Params]:
        space, n_iter = self._problem.space, self._spec.search.n_iter
        return self._tried or list(space.draws(n_iter, self._spec.seed) if n_iter else space)

    def _simplest(self) -> Iterator[str]:
        ranked = complexities(self._proposed if self._tried else self._candidates(), self._spec)
        order = np.unique(ranked[self._scored or slice(None)], return_inverse=True)[1]
        self.source.module("numpy")
        yield "# Each candidate's place in the order of simplicity."
        yield self.source.assign("complexity", order.tolist()) + "\n"
        yield _SIMPLEST.format(name=self._column) + "\n"

    def _notes(self) -> Iterator[str]:
        if self._spec.is_automatic:
            yield "# scikit-learn has no automatic search. This is the model that the job chose, or"
            yield "# before it has one, its families. Here a blend's weights are fixed, so its CV"
            yield "# score can be higher than the job's, which allowed for choosing them."
        elif self._tried:
            yield (
                "# scikit-learn has no race. These are the candidates that finished the job's."
                if self._kind == "race"
                else "# scikit-learn has no Bayesian search. These are the job's candidates."
            )
            if self._spec.nested_cv is not None:
                yield "# The job searched afresh in each outer split, so its nested score differs."
        elif self._kind == "race":
            yield "# scikit-learn has no race. This scores every candidate on every split."
        elif self._kind == "bayes":
            yield "# scikit-learn has no Bayesian search. This draws as many candidates at random."
        elif self._kind == "halving" and self._spec.select != "best":
            yield "# HalvingGridSearchCV takes the best candidate, where the job took the simplest."

    def _searcher(self, listed: bool) -> tuple[Any, Params]:
        search, seed = self._spec.search, self._spec.seed
        if self._kind == "halving":
            self.source.name("sklearn.experimental", "enable_halving_search_cv")
            halving = self.source.name("sklearn.model_selection", "HalvingGridSearchCV")
            return halving, {"factor": search.factor, "random_state": seed}
        if listed or search.n_iter is None:
            return model_selection.GridSearchCV, {}
        n_iter = min(search.n_iter, self._problem.space.size or search.n_iter)
        return model_selection.RandomizedSearchCV, {"n_iter": n_iter, "random_state": seed}

    def _fit_params(self) -> Params:
        """What `search.fit` takes besides X and y."""
        groups = {"groups": Code("units.loc[X.index]")} if self.data.splits_by_units else {}
        weights = {"model__sample_weight": Code("train[weight].to_numpy(float)")}
        return groups | (weights if self._spec.sample_weight else {})

    def _nested(self) -> Any:
        fit_params = self._fit_params()
        outer = self.data.splitter(self._spec.nested_cv, self._problem.outer_cv)
        options = {"scoring": self._first_scorer(), "cv": outer}
        options |= {"groups": fit_params["groups"]} if "groups" in fit_params else {}
        options |= {"params": fit_params} if fit_params else {}
        return self._call(
            model_selection.cross_val_score, *map(Code, ("search", "X", "y")), **options
        )
