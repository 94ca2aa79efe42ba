"""Scores of a served model on rows whose target is known."""

from typing import Any

import numpy as np
import pandas as pd
from sklearn.base import BaseEstimator, ClassifierMixin, RegressorMixin

from foldwise.catalogue.scorers import make_scorers, response_methods
from foldwise.engine.capture_warnings import capture_warnings
from foldwise.engine.prediction_scorer import takes_weights
from foldwise.errors import Invalid, TooLarge
from foldwise.interrupts import checkpoint
from foldwise.resources import usable_resources
from foldwise.schemas.common import Label, Notice
from foldwise.schemas.datasets import Column
from foldwise.schemas.models import Model
from foldwise.schemas.predict import ClassScores, ConfusionMatrix, Residuals, Score
from foldwise.schemas.scoring import Metric, Scoring, entries_of, name_of
from foldwise.schemas.spec import JobSpec
from foldwise.search.trials import finite
from foldwise.serving.fingerprints import TrainingRows
from foldwise.serving.inputs import FrameReader, values_of
from foldwise.serving.loaded_model import LoadedModel
from foldwise.serving.outputs import FORMATS, outputs_of_methods
from foldwise.settings import MB, Settings
from foldwise.tables.names import listed, respellings, shown

_USUAL = {
    "classification": ("accuracy", "balanced_accuracy", "f1_macro"),
    "regression": ("r2", "neg_mean_absolute_error", "neg_root_mean_squared_error"),
}
_MOST_NEW_LABELS = 100
_BYTES_PER_CLASS = 48  # a probability, and the copies that a metric makes of it


class Evaluation:
    """Scores a model on one table, a batch of rows at a time.

    It keeps only targets and answers, so memory does not grow with the width of the table. Labels
    are held as their positions among the classes, with new ones after those. `spec` names the
    positive label and the weights, and is by default the model's own.
    """

    def __init__(
        self,
        loaded: LoadedModel,
        scoring: Scoring | None,
        prints: bytes,
        settings: Settings,
        spec: JobSpec | None = None,
    ) -> None:
        self._spec = spec or loaded.model.spec
        self._served, self._model = loaded, loaded.model
        model, estimator = loaded.model, loaded.predictor.model
        self._labels: dict[Label, int] = {c: at for at, c in enumerate(model.classes or ())}
        self._scorers = make_scorers(
            metrics_of(model, scoring),
            model.task,
            model.classes,
            self._spec.positive_label,
            estimator=estimator,
            numbered=True,
        )
        self._methods = {"predict"} | {
            next(name for name in response_methods(scorer) if hasattr(estimator, name))
            for scorer in self._scorers.values()
        }
        self._rows = 0
        self._most_rows = _most_rows(len(self._labels), self._methods, settings)
        self._training = TrainingRows(prints)
        self._unlabelled = 0
        self._weights: Column | None = None
        self._answers: dict[str, np.ndarray] = {}

    def run(self, read: FrameReader) -> Score:
        """Score a table that holds the model's columns, its target and perhaps its weights."""
        model, warnings = self._model, list[Notice]()
        target, self._weights = model.target.name, _weight_column(model, self._spec, read)
        frames = read([*model.columns, model.target, *filter(None, [self._weights])], warnings)
        pieces = [
            self._answer(frame[frame[target].notna()], len(frame))
            for frame, _ in self._served.validated_frames(frames, warnings)
        ]
        if not (pieces := [piece for piece in pieces if piece]):
            raise Invalid(f"No row has a value in {shown(target)}. Send rows with their target.")
        answers = {name: np.concatenate([piece[name] for piece in pieces]) for name in pieces[0]}
        self._answers, actual = answers, answers["actual"]
        warnings += self._notices()
        scores = self._scores(slice(None), warnings)
        return Score(
            model_id=self._model.id,
            rows=len(actual),
            score=next(iter(scores.values())),
            scores=scores,
            warnings=warnings,
            **self._details(actual, answers["predict"]),
        )

    def score_on(self, rows: np.ndarray) -> float:
        """After `run`, the first metric on a mask of the rows; NaN where it has no value."""
        checkpoint()
        score = next(iter(self._scores(rows, []).values()))
        return np.nan if score is None else score

    def _answer(self, frame: pd.DataFrame, sent: int) -> dict[str, np.ndarray]:
        self._unlabelled += sent - len(frame)
        if not len(frame):
            return {}
        self._rows += len(frame)
        if self._most_rows is not None and self._rows > self._most_rows:
            raise TooLarge(
                "These metrics hold a value for each class of each row, and the server has room "
                f"for {self._most_rows:,} rows. Send fewer, or name only metrics of the predicted "
                "labels in scoring, such as accuracy."
            )
        model, predictor = self._model, self._served.predictor
        target = frame[model.target.name]
        changes = respellings(target.unique(), model.classes) if model.classes else None
        y = (target.replace(changes) if changes else target).to_numpy()
        self._training.show(frame[[column.name for column in model.columns]], y)
        values = values_of(frame, model.columns)
        given = predictor.answer(values, outputs_of_methods(self._methods))
        answers = {FORMATS[name].method: each for name, each in given.items()}
        answers |= {"actual": self._coded(y), "predict": self._coded(given["predictions"])}
        if self._weights:
            answers["weights"] = _weights_of(frame[self._weights.name])
        if "decision_function" in self._methods:
            answers["decision_function"] = predictor.decisions(values)
        return answers

    def _coded(self, labels: np.ndarray) -> np.ndarray:
        if self._model.classes is None:
            return labels.astype(np.float64)
        at, distinct = pd.factorize(labels)
        codes = [self._labels.setdefault(label, len(self._labels)) for label in distinct.tolist()]
        if len(self._labels) > len(self._model.classes) + _MOST_NEW_LABELS:
            raise Invalid(
                f"Column {shown(self._model.target.name)} holds over {_MOST_NEW_LABELS} labels "
                f"that are not the model's. Use its classes: {listed(self._model.classes)}."
            )
        return np.array(codes, np.int32)[at]

    def _scores(self, rows: np.ndarray | slice, warnings: list[Notice]) -> dict[str, float | None]:
        answers = {name: each[rows] for name, each in self._answers.items()}
        actual = answers.pop("actual")
        classes, weights = self._model.classes, answers.pop("weights", None)
        replay = _StoredClassifier(answers, len(classes)) if classes else _StoredRegressor(answers)
        scores: dict[str, float | None] = {}
        for name, scorer in self._scorers.items():
            options = {"sample_weight": weights} if self._weights and takes_weights(scorer) else {}
            with capture_warnings() as reasons:
                try:
                    scores[name] = finite(float(scorer(replay, actual, actual, **options)))
                except (ValueError, ZeroDivisionError) as error:
                    scores[name] = None
                    reasons.append(f": {error}")
            if scores[name] is None:
                reason = reasons[-1].partition(": ")[2][:300] if reasons else "It is not finite."
                message = f"{name} has no value for these rows. {reason}"
                warnings.append(Notice(code="undefined_score", message=message))
        return scores

    def _details(self, actual: np.ndarray, predicted: np.ndarray) -> dict[str, Any]:
        if self._model.classes is None:
            return {"residuals": _residuals(actual - predicted)}
        labels, size = list(self._labels), len(self._labels)
        counts = np.bincount(actual * size + predicted, minlength=size**2).reshape(size, size)
        return {
            "confusion_matrix": ConfusionMatrix(labels=labels, counts=counts.tolist()),
            "per_class": [_class_scores(label, at, counts) for at, label in enumerate(labels)],
        }

    def _notices(self) -> list[Notice]:
        target, seen = shown(self._model.target.name), self._training
        new = list(self._labels)[len(self._model.classes or ()) :]
        unweighted = None if self._weights else self._spec.sample_weight
        messages = {
            "unweighted": unweighted
            and f"The job weighted rows by {shown(unweighted)}, which these rows lack, so they "
            "count equally. Add that column to get scores that compare with the job's.",
            "training_rows": seen.beyond_chance
            and f"{seen.matched:,} of these {seen.shown:,} rows are ones that the model was "
            "trained on, so the scores flatter it. Score new rows, or see the hold-out scores.",
            "rows_dropped": self._unlabelled
            and f"Rows left out for having no value in {target}: {self._unlabelled:,}.",
            "unseen_label": new
            and f"Column {target} holds {listed(new)}, which the model never predicts. "
            "Those rows count as wrong.",
        }
        return [Notice(code=code, message=text) for code, text in messages.items() if text]


class _StoredAnswers(BaseEstimator):
    """A stand-in estimator that hands a scorer predictions which were made earlier."""

    def __init__(self, answers: dict[str, np.ndarray]) -> None:
        for method, answer in answers.items():
            setattr(self, method, _replaying(method, answer))


class _StoredRegressor(RegressorMixin, _StoredAnswers):
    """Stored predictions, which scorers take for a regressor."""


class _StoredClassifier(ClassifierMixin, _StoredAnswers):
    """Stored predictions, which scorers take for a classifier of the classes 0, 1, ..."""

    def __init__(self, answers: dict[str, np.ndarray], classes: int) -> None:
        super().__init__(answers)
        self.classes_ = np.arange(classes)


def _replaying(name: str, answer: np.ndarray) -> Any:
    def method(_: object) -> np.ndarray:
        return answer

    method.__name__ = name  # scorers tell probabilities from decisions by it
    return method


def _most_rows(classes: int, methods: set[str], settings: Settings) -> int | None:
    """How many rows fit in memory, if the metrics need a value for each of several classes."""
    if classes <= 2 or methods == {"predict"}:
        return None
    room = min(settings.max_unpacked_mb * MB, usable_resources(settings).memory_bytes // 4)
    return room // (_BYTES_PER_CLASS * classes)


def _weight_column(model: Model, spec: JobSpec, read: FrameReader) -> Column | None:
    """The column that the job weighted its rows by, if this table has it."""
    if (name := spec.sample_weight) is None:
        return None
    width = model.target.headerless_width
    column = Column(name=name, type="text", missing=0, distinct=0, headerless_width=width)
    try:  # as text, which any cell is, so that a bad weight is not taken for no weights
        next(read([*model.columns, model.target, column], []), None)
    except Invalid:
        return None
    return column.model_copy(update={"type": "number"})


def _weights_of(values: pd.Series) -> np.ndarray:
    weights = values.to_numpy(np.float64)
    if not (weights >= 0).all():
        raise Invalid(
            f"Column {shown(values.name)} weights the rows, but some have no weight or a negative "
            "one. Give each a number of 0 or more, or leave the column out."
        )
    return weights


def metrics_of(model: Model, asked: Scoring | None) -> list[str | Metric]:
    """By default the job's and then the usual ones. The job's own can be asked for by name."""
    own = {name_of(entry): entry for entry in model.spec.scoring_entries}
    entries = [*dict.fromkeys([*own, *_USUAL[model.task]])] if asked is None else entries_of(asked)
    return [own.get(entry, entry) if isinstance(entry, str) else entry for entry in entries]


def _class_scores(label: Label, at: int, counts: np.ndarray) -> ClassScores:
    right, actual, called = int(counts[at, at]), int(counts[at].sum()), int(counts[:, at].sum())
    return ClassScores(
        label=label,
        precision=right / called if called else None,
        recall=right / actual if actual else None,
        f1=2 * right / (actual + called) if actual + called else None,
        support=actual,
    )


def _residuals(errors: np.ndarray) -> Residuals:
    with np.errstate(all="ignore"):
        quartiles = np.quantile(errors, [0, 0.25, 0.5, 0.75, 1]).tolist()
        return Residuals(
            **dict(zip(("min", "q25", "median", "q75", "max"), quartiles, strict=True)),
            mean=errors.mean(),
            std=errors.std(),
            mean_absolute=np.abs(errors).mean(),
            root_mean_squared=np.sqrt(np.square(errors).mean()),
        )
