"""Reads candidates into pipeline steps that are quick to compare, and to build without `clone`."""

from collections.abc import Collection, Hashable, Mapping
from functools import cached_property, lru_cache, partial
from operator import attrgetter, methodcaller
from typing import Any, NamedTuple

import numpy as np
from sklearn.base import BaseEstimator, clone
from sklearn.model_selection import BaseCrossValidator
from sklearn.pipeline import Pipeline
from sklearn.utils import Tags, get_tags

from foldwise.engine import sklearn_private as private
from foldwise.engine.fast_paths import with_fallback

_SCALARS = (str, int, float, type(None), np.generic)
_REMEMBERED_STEPS = 4096


class _Identity:
    """A key that is equal only for the same object, which it keeps alive so its id is unique."""

    def __init__(self, value: Any) -> None:
        self.value = value

    def __hash__(self) -> int:
        return id(self.value)

    def __eq__(self, other: object) -> bool:
        return isinstance(other, _Identity) and other.value is self.value


def token(value: Any) -> Any:
    """A key that is equal for parameter values that mean the same. `1`, `1.0`, `True` differ."""
    if isinstance(value, _SCALARS):
        return (type(value), value if value == value else "nan")
    if isinstance(value, list | tuple):
        return (type(value), *map(token, value))
    if isinstance(value, dict):
        return (dict, *((token(key), token(item)) for key, item in value.items()))
    if isinstance(value, BaseEstimator):
        return (_origin(value), token(_params(value)))
    if isinstance(value, partial):
        return (partial, token([value.func, value.args, value.keywords]))
    if isinstance(value, attrgetter | methodcaller):
        return token(value.__reduce__())
    if isinstance(value, BaseCrossValidator):
        return (type(value), token(vars(value)))
    return _Identity(value)


def _origin(estimator: Any) -> Any:
    """All that tells two estimators apart, besides their parameters."""
    if type(estimator).__sklearn_clone__ is not BaseEstimator.__sklearn_clone__:
        return _Identity(estimator)  # such as a frozen one, which keeps what it has learnt
    return (type(estimator), token(getattr(estimator, "_sklearn_output_config", None)))


_param_names: dict[type, list[str]] = {}


def _params(estimator: Any) -> dict[str, Any]:
    if type(estimator).get_params is not BaseEstimator.get_params:
        return estimator.get_params(deep=False)
    if (kind := estimator.__class__) not in _param_names:  # reading a signature is slow
        _param_names[kind] = list(estimator.get_params(deep=False))
    return {name: getattr(estimator, name) for name in _param_names[kind]}


def _is_data(value: Any) -> bool:
    if isinstance(value, dict):
        value = list(value.values())
    return (
        all(map(_is_data, value)) if type(value) in (list, tuple) else isinstance(value, _SCALARS)
    )


def _allows(kind: Any, name: str, value: Any) -> bool:
    """Whether the value is known to be valid. If not, the estimator's own `fit` checks it."""
    check = partial(_meets_constraints, kind, name, value)
    return with_fallback("parameter_validation", check, lambda: False)


def _meets_constraints(kind: Any, name: str, value: Any) -> bool:
    try:
        private.validate_parameter_constraints(
            getattr(kind, "_parameter_constraints", {}), {name: value}, ""
        )
    except private.InvalidParameterError:
        return False
    return True


class _ParameterValue(NamedTuple):
    """What is known of one parameter's value."""

    token: Hashable
    allowed: bool
    is_data: bool

    @classmethod
    def of(cls, kind: type, name: str, value: Any) -> "_ParameterValue":
        return cls((name, token(value)), _allows(kind, name, value), _is_data(value))


_scalar_value = lru_cache(maxsize=4096, typed=True)(_ParameterValue.of)


class CandidateStep:
    """An unfitted estimator, and what a candidate changes in it."""

    def __init__(
        self, template: Any, changes: Mapping[str, Any], base: "CandidateStep | None" = None
    ):
        self.template, self.changes, self.kind = template, changes, template.__class__
        self.params: dict[str, Any] = (base.params if base else _params(template)) | dict(changes)
        self._declared: int = base._declared if base else len(self.params)
        self._origin: Hashable = base._origin if base else _origin(template)
        self._values: dict[str, _ParameterValue] = dict(base._values) if base else {}
        for name, value in (changes if base else self.params).items():
            read = _scalar_value if isinstance(value, _SCALARS) else _ParameterValue.of
            self._values[name] = read(self.kind, name, value)
        self.identity = self.key()

    def key(self, without: Collection[str] = ()) -> Hashable:
        """Equal for steps that differ at most in the parameters named."""
        kept = [each.token for name, each in self._values.items() if name not in without]
        return frozenset([self._origin, *kept])  # which, unlike a tuple, is hashed only once

    @cached_property
    def native(self) -> bool:
        """Whether this is scikit-learn's own, holds only plain data, and leaves its input alone."""
        return (
            self.kind.__module__.startswith("sklearn.")
            and len(self.params) == self._declared
            and all(each.is_data for each in self._values.values())
            and all(self.params.get(name, True) for name in ("copy", "copy_X", "copy_x"))
        )

    @cached_property
    def valid(self) -> bool:
        """Whether every parameter is one that the estimator declares it can take."""
        return all(each.allowed for each in self._values.values())

    @cached_property
    def tags(self) -> Tags:
        """scikit-learn's description of the estimator."""
        return get_tags(self.build())

    @cached_property
    def _blank(self) -> dict[str, Any]:
        fitted = any(name.endswith("_") for name in vars(self.template))
        return vars(clone(self.template) if fitted else self.template) | dict(self.changes)

    def build(self) -> Any:
        """A new, unfitted estimator."""
        if not self.native:
            return clone(self.template).set_params(**clone(dict(self.changes), safe=False))
        estimator = object.__new__(self.kind)
        vars(estimator).update(self._blank)
        return estimator


class CandidatePipeline(NamedTuple):
    """One candidate: the transformers that do something, then the model."""

    prefix: tuple[CandidateStep, ...]
    model: CandidateStep


def named_steps(estimator: Any) -> list[tuple[str, Any]] | None:
    """The steps of a pipeline that does nothing but chain them."""
    chains = type(estimator) is Pipeline and estimator.transform_input is None
    return list(estimator.steps) if chains else None


class CandidateReader:
    """Turns the `set_params` arguments of one estimator's candidates into `CandidatePipeline`s."""

    def __init__(self, estimator: Any) -> None:
        steps = named_steps(estimator)
        self._chained = steps is not None
        self._templates = dict(steps or [("", estimator)])
        self._bases = {
            name: CandidateStep(template, {})
            for name, template in self._templates.items()
            if isinstance(template, BaseEstimator)
        }
        self._steps: dict[Hashable, CandidateStep] = {}

    def read(self, candidate: Mapping[str, Any]) -> CandidatePipeline | None:
        """The candidate's steps, or None if only the whole pipeline can make sense of it."""
        changes: dict[str, dict[str, Any]] = {name: {} for name in self._templates}
        templates = dict(self._templates)
        for key, value in candidate.items():
            name, nested, rest = key.partition("__") if self._chained else ("", "__", key)
            if name not in changes:
                return None
            if nested:
                changes[name][rest] = value
            else:
                templates[name] = value
        *prefix, model = templates
        used = [name for name in prefix if changes[name] or not _skipped(templates[name])] + [model]
        if not all(isinstance(templates[name], BaseEstimator) for name in used):
            return None
        steps = [self._step(name, templates[name], changes[name]) for name in used]
        return CandidatePipeline(tuple(steps[:-1]), steps[-1])

    def _step(self, name: str, template: Any, changes: dict[str, Any]) -> CandidateStep:
        swapped = template is not self._templates[name]
        if not swapped and not changes:
            return self._bases[name]
        key = (name, swapped and token(template), *changes, *map(token, changes.values()))
        if (step := self._steps.get(key)) is None:
            if len(self._steps) >= _REMEMBERED_STEPS:
                self._steps.clear()
            base = CandidateStep(template, {}) if swapped else self._bases[name]
            step = self._steps[key] = CandidateStep(template, changes, base)
        return step


def _skipped(template: Any) -> bool:
    return template is None or (isinstance(template, str) and template == "passthrough")
