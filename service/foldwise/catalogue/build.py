"""Builds unfitted estimators from a job's JSON, and checks every name and value on the way."""

import json
import re
from collections.abc import Iterable
from dataclasses import dataclass, replace
from functools import partial
from typing import Any

from pydantic import ValidationError
from sklearn.compose import ColumnTransformer
from sklearn.pipeline import FeatureUnion, Pipeline
from sklearn.preprocessing import FunctionTransformer

from foldwise.catalogue import nesting
from foldwise.catalogue.encoder_folds import encoder_folds
from foldwise.catalogue.entry import Entry
from foldwise.catalogue.labels import match_label
from foldwise.catalogue.layout import ColumnLayout
from foldwise.catalogue.parameters import (
    INVERSES,
    NESTED,
    SCORE_FUNCTIONS,
    STEP_FUNCTIONS,
    TARGET_FUNCTIONS,
    allowed_for,
    is_job_function,
    own_defaults,
    settable,
)
from foldwise.catalogue.registry import find_entry
from foldwise.catalogue.scorers import make_scorers, response_methods
from foldwise.errors import Invalid, did_you_mean
from foldwise.schemas.common import Label, Params, Task
from foldwise.schemas.estimators import Kind
from foldwise.schemas.scoring import Metric, name_of

_CONTAINERS = (Pipeline, ColumnTransformer, FeatureUnion, FunctionTransformer)
# The catalogue changes these so that they take unseen values and give dense output.
_WITH_OUR_DEFAULTS = ("OneHotEncoder", "OrdinalEncoder", "KBinsDiscretizer")
_TUPLES = ("hidden_layer_sizes", "feature_range", "quantile_range", "ngram_range", "degree")
# These turn the labels into 0..n-1 before they, or their members, read `class_weight`.
_ENCODE_LABELS = (
    "VotingClassifier",
    "StackingClassifier",
    "BaggingClassifier",
    "HistGradientBoostingClassifier",
)
_NAME = re.compile(r"[^\W\d_](?:[_-]?[^\W_])*")


@dataclass(frozen=True)
class Builder:
    """Builds the estimators of one job."""

    task: Task
    seed: int
    classes: list[Label] | None = None
    positive_label: Label | None = None
    numbered: bool = False  # inside an ensemble that has turned the labels into 0..n-1
    fold_lacks_class: bool = False
    metrics: tuple[str | Metric, ...] = ()  # the job's
    follows_job: bool = False  # `"estimator_defaults": "job"`
    layout: ColumnLayout | None = None  # where the features stand in the estimator's input
    sklearn_defaults: bool = False  # in a job's own branch, where encoders act as in a notebook

    @property
    def kind(self) -> Kind:
        """The kind of estimator that does this job's task."""
        return "classifier" if self.task == "classification" else "regressor"

    def estimator(self, name: Any, params: Params, kind: Kind, field: str) -> Any:
        """A fresh, seeded estimator. `field` is where its `params` stand in the request."""
        entry = find_entry(name, field.removesuffix("params") + "estimator")
        if entry.kind != kind:
            raise Invalid(
                f"{entry.name} is a {entry.kind}, but a {kind} is needed here. "
                "GET /estimators lists each kind.",
                field.removesuffix("params") + "estimator",
            )
        given = self._defaults(entry, params) | params
        inner = self.inside(entry.cls)
        own = {
            key: inner.argument(entry.cls, key, value, f"{field}.{key}")
            for key, value in given.items()
            if "__" not in key
        }
        categories = self.layout.category_arguments(entry.package) if self.layout else {}
        built = entry.cls(**entry.fixed, **categories, **own)
        nested: Params = {}
        for key in sorted(given.keys() - own.keys()):  # an estimator comes before its parameters
            self.add_setting(nested, built, key, given[key], f"{field}.{key}")
        if nested:
            built.set_params(**nested)
        return nesting.with_own_labels(built) if self._needs_translation(entry) else built

    def add_setting(self, built: Params, root: Any, key: str, value: Any, field: str) -> None:
        """Add a key such as `pca__whiten` to `built`, the `set_params` arguments of `root`."""
        builder, owner, path = self.locate(root, key, built, field)
        built[path] = builder.value(owner, key.rpartition("__")[2], value, field)

    def locate(
        self, root: Any, key: str, swapped: Params, field: str
    ) -> tuple["Builder", Any, str]:
        """The estimator that `key` sets a parameter of, its builder, and the key to set."""
        *route, last = key.split("__")
        builder, owner, path = self.inside(type(root)), root, list[str]()
        for name, following in zip(route, [*route, last][1:], strict=True):
            owner = _child(owner, name, "".join(f"{each}__" for each in path), swapped, field)
            path.append(name)
            builder = builder.inside(type(owner))
            if nesting.translates_labels(owner) and following != nesting.XGBOOST:
                path.append(nesting.XGBOOST)
                owner = nesting.members(owner)[nesting.XGBOOST]
        return builder, owner, "__".join([*path, last])

    def inside(self, cls: type) -> "Builder":
        """The builder for the parameters of that class."""
        return replace(self, numbered=True) if cls.__name__ in _ENCODE_LABELS else self

    def value(self, owner: Any, name: str, value: Any, field: str) -> Any:
        """What to set a parameter or a member of `owner` to."""
        known = nesting.members(owner)
        if name not in known and not _is_container(owner):
            return self.argument(type(owner), name, value, field)
        if name not in known or _is_container(known[name]) or type(owner) is ColumnTransformer:
            steps = did_you_mean(name, known.keys() - {name}) if name not in known else ""
            inner = ", ".join(f"{name}__{each}" for each in nesting.members(known.get(name)))
            hint = f" Tune what is inside it: {inner}." if inner else steps
            raise Invalid(f"{name!r:.80} cannot be set there.{hint}", field)
        if not isinstance(owner, Pipeline):
            return value if value == "drop" else self.described(value, self.kind, field)
        if name == "model":
            return self.described(value, self.kind, field)
        if value in ("passthrough", None):
            return "passthrough"
        return self.described(value, "transformer", field)

    def described(self, value: Any, kind: Kind, field: str) -> Any:
        """The estimator that `{"estimator": NAME, "params": {...}}`, or just a name, describes."""
        value = {"estimator": value} if isinstance(value, str) else value
        if not (
            isinstance(value, dict)
            and value.keys() | {"params"} == {"estimator", "params"}
            and isinstance(value.get("params", {}), dict)
        ):
            raise Invalid(
                f"{_shown(value)} is not an estimator. "
                'Write {"estimator": NAME, "params": {...}}, where params is optional.',
                field,
            )
        return self.estimator(value["estimator"], value.get("params", {}), kind, f"{field}.params")

    def argument(self, cls: type, name: str, value: Any, field: str) -> Any:
        """The constructor argument that a JSON value stands for."""
        allowed = allowed_for(cls, name, field)
        if name in NESTED and (value is not None or None not in allowed):
            if cls.__name__ == "IterativeImputer":  # whose regressor predicts from other columns
                plain = Builder("regression", self.seed)
                return plain.described(value, plain.kind, field)
            kind = "transformer" if name == "transformer" else self.kind
            return self.described(value, kind, field)
        if name in _TUPLES and isinstance(value, list):
            value = _as_tuple(name, value, field)
        if value not in allowed or not _finite(value):
            names = [choice for choice in allowed.choices if isinstance(choice, str)]
            near = did_you_mean(value, names) if isinstance(value, str) else ""
            raise Invalid(
                f"{name} of {cls.__name__} cannot be {_shown(value)}. It takes {allowed}."
                + (near if near.endswith("?") else ""),
                field,
            )
        return self._converted(cls.__name__, name, value, field)

    def _converted(self, owner: str, name: str, value: Any, field: str) -> Any:
        """An allowed value as the library takes it: a function for its name, and so on."""
        match owner, name, value:
            case _, "random_state", None:
                return self.seed
            case _, "estimators", _:
                return self._members(value, field)
            case _, "class_weight", dict() | list():
                return self._class_weight(owner, value, field)
            case _, "score_func", _:
                return self._score_function(value, field)
            case _, "func" | "inverse_func", str():
                return (TARGET_FUNCTIONS | STEP_FUNCTIONS)[value]
            case _, "categorical_features", _ if self.layout:
                return self.layout.categorical_features(value, field)
            case _, "monotonic_cst" | "monotone_constraints", dict() | list() if self.layout:
                return self._monotonic(self.layout, name, value, field)
            case "TargetEncoder", "cv", _:
                stratifies = self.sklearn_defaults and self.task == "classification"
                return encoder_folds(value, stratifies, self.task, self.seed, field)
            case "TunedThresholdClassifierCV", "scoring", _:
                return self._threshold_scorer(value, field)
            case _, "scale_pos_weight", _ if self.follows_job and self._first_class_is_positive:
                return 1 / value  # the boosters weight the second of the sorted classes
            case (_, "pos_label", _) | ("DummyClassifier", "constant", _) if value is not None:
                return self._label(value, field)
        return value

    def _defaults(self, entry: Entry, params: Params) -> Params:
        plain = self.sklearn_defaults and entry.name in _WITH_OUR_DEFAULTS
        defaults = {} if plain else entry.defaults_for(self.task)
        if self.layout and self.layout.categories and "categorical_features" in settable(entry.cls):
            defaults["categorical_features"] = []  # to which the layout adds its own
        if "random_state" in settable(entry.cls):
            defaults["random_state"] = self.seed
        if "pos_label" in own_defaults(entry.cls):
            defaults["pos_label"] = self.positive_label
        func = params.get("func")
        if entry.kind == "regressor" and isinstance(func, str) and func in INVERSES:
            defaults["inverse_func"] = INVERSES[func]
        if self.follows_job and entry.package == "lightgbm":
            defaults["subsample_freq"] = 1  # at its default of 0, `subsample` is ignored
        if self.follows_job and entry.name == "TunedThresholdClassifierCV":
            defaults |= self._threshold_defaults()
        return defaults

    def _threshold_defaults(self) -> Params:
        """The first of the job's metrics that a threshold can change, if it has one."""
        scorers = make_scorers(self.metrics, self.task, self.classes, self.positive_label)
        of_labels = (name for name in scorers if response_methods(scorers[name]) == ("predict",))
        return {"scoring": name} if (name := next(of_labels, None)) else {}

    @property
    def _first_class_is_positive(self) -> bool:
        return len(self._classes) == 2 and self.positive_label == self._classes[0]

    def _monotonic(self, layout: ColumnLayout, name: str, given: Any, field: str) -> Any:
        if len(self._classes) > 2:
            raise Invalid(f"{name} needs a regression or two classes. Leave it out.", field)
        directions = layout.monotonic(given, field)
        if isinstance(given, dict) and self.follows_job and self._first_class_is_positive:
            directions = [-each for each in directions]  # the libraries mean the second class
        return directions if name == "monotonic_cst" else tuple(directions)

    def _needs_translation(self, entry: Entry) -> bool:
        if entry.name != "XGBClassifier" or self.numbered:
            return False
        in_order = all(type(label) is int and label == i for i, label in enumerate(self._classes))
        return self.fold_lacks_class or not in_order

    @property
    def _classes(self) -> list[Label]:
        return self.classes or []

    def _label(self, value: Any, field: str) -> Label:
        label = match_label(value, self._classes, field)
        return self._classes.index(label) if self.numbered else label

    def _class_weight(self, owner: str, weights: Any, field: str) -> dict[Label, float]:
        if not isinstance(weights, dict) or not all(
            type(weight) in (int, float) and weight >= 0 for weight in weights.values()
        ):
            raise Invalid('class_weight maps labels to weights of 0 or more: {"yes": 5}.', field)
        matched = {self._label(label, field): weight for label, weight in weights.items()}
        if self.numbered or owner == "LGBMClassifier":
            return matched
        # scikit-learn looks a label such as "007" up as the number 7.
        digits = {int(each): each for each in self._classes if _spells_integer(each)}
        if not digits:
            return matched
        full = dict.fromkeys(self._classes, 1) | matched
        return full | {number: full[label] for number, label in digits.items()}

    def _members(self, listed: list[Any], field: str) -> list[tuple[str, Any]]:
        if not listed or not all(isinstance(each, dict) and "name" in each for each in listed):
            raise Invalid(
                'estimators takes a list of {"name": ..., "estimator": NAME, "params": {...}}.',
                field,
            )
        taken = ("estimators", "weights", "voting", "cv", "passthrough", "n_jobs", "verbose")
        check_names([each["name"] for each in listed], (*taken, *NESTED), field)
        described = ({k: v for k, v in each.items() if k != "name"} for each in listed)
        return [
            (each["name"], self.described(rest, self.kind, f"{field}.{i}"))
            for i, (each, rest) in enumerate(zip(listed, described, strict=True))
        ]

    def _score_function(self, name: str, field: str) -> Any:
        known = SCORE_FUNCTIONS[self.task]
        if name not in known:
            raise Invalid(f"{name} does not suit {self.task}. Use {' or '.join(known)}.", field)
        return partial(known[name], random_state=self.seed) if "mutual" in name else known[name]

    def _threshold_scorer(self, written: str | Params, field: str) -> Any:
        """From the name of one of the job's metrics, or from what `scoring` takes."""
        if isinstance(written, str):
            entry = next((each for each in self.metrics if name_of(each) == written), written)
        else:
            try:
                entry = Metric.model_validate(written)
            except ValidationError:
                form = '{"metric": "fbeta_score", "params": {"beta": 2}}'
                raise Invalid(f"scoring takes a name, or a metric such as {form}.", field) from None
        facts = self.task, self.classes, self.positive_label
        return make_scorers([entry], *facts, numbered=self.numbered, field=field)[name_of(entry)]


def check_names(names: list[Any], taken: Iterable[str], field: str) -> None:
    """Refuse names of steps or members that keys could not tell apart."""
    used = set(taken)
    for name in names:
        if not isinstance(name, str) or len(name) > 64 or not _NAME.fullmatch(name):
            raise Invalid(
                f"{_shown(name)} cannot be a name. Use up to 64 letters, digits and single "
                "underscores, starting with a letter.",
                field,
            )
        if name in used:
            raise Invalid(f"The name {name!r} is taken. Choose another.", field)
        used.add(name)


def _is_container(estimator: Any) -> bool:
    """Whether it only holds others, or code of ours, so that a job cannot set its parameters."""
    return isinstance(estimator, _CONTAINERS) and not is_job_function(estimator)


def _child(owner: Any, name: str, prefix: str, swapped: Params, field: str) -> Any:
    known = dict(swapped.get(f"{prefix}estimators", ())) or nesting.children(owner)
    if name not in known:
        owned = type(owner).__name__
        raise Invalid(
            f"{owned} holds nothing named {name!r:.80}.{did_you_mean(name, known)}", field
        )
    child = swapped.get(prefix + name, known[name])
    if child is None:
        raise Invalid(f'{name} is not set. Set it to {{"estimator": NAME}} in params.', field)
    if isinstance(child, str):
        raise Invalid(
            f"{name} has no parameters when it is {child!r}. "
            f"Make param_grid a list, with {child!r} in a grid of its own.",
            field,
        )
    return child


def _as_tuple(name: str, value: list[Any], field: str) -> tuple[Any, ...]:
    if name == "hidden_layer_sizes":
        if not all(type(size) is int and size > 0 for size in value):
            raise Invalid(f"{name} takes whole numbers above 0, such as [64, 32].", field)
        return tuple(value)
    kinds = (int,) if name in ("degree", "ngram_range") else (int, float)
    if len(value) != 2 or not all(type(end) in kinds for end in value) or value[0] > value[1]:
        raise Invalid(f"{name} takes a low and a high number, such as [1, 2].", field)
    return tuple(value)


def _spells_integer(label: Label) -> bool:
    return isinstance(label, str) and bool(re.fullmatch(r"[+-]?\d{1,100}", label))


def _finite(value: Any) -> bool:
    """A stored spec is JSON, which has no NaN or infinity."""
    if isinstance(value, dict):
        value = list(value.values())
    if isinstance(value, list | tuple):
        return all(map(_finite, value))
    return not isinstance(value, float) or abs(value) < float("inf")


def _shown(value: Any) -> str:
    return f"{json.dumps(value, ensure_ascii=False, default=str):.80}"
