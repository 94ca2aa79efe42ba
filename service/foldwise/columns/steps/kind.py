"""The base class of the kinds of step, and the test of which parameter values one covers."""

import inspect
from collections.abc import Mapping
from functools import cache
from operator import attrgetter, methodcaller
from typing import TYPE_CHECKING, Any, ClassVar, TypeVar

from sklearn import get_config
from sklearn.base import BaseEstimator
from sklearn.preprocessing import FunctionTransformer

from foldwise.columns.steps.inputs import ServingInput, TrainingInput
from foldwise.engine.fast_paths import FastPathUnavailable

if TYPE_CHECKING:
    from foldwise.catalogue.build import Builder

T = TypeVar("T")

ANY = None
Coverage = Mapping[str, tuple[Any, ...] | None]
"""The values covered for each parameter, or `ANY`. One that is not named must have its default."""


class StepKind:
    """One kind of step in its three forms: stock, training and serving.

    The fast forms give the stock form's output to the last bit, or raise `FastPathUnavailable`.
    They are derived from the scikit-learn object, so they see whatever a grid has set in it.
    """

    name: ClassVar[str]  # its `estimator` in a column plan
    cls: ClassVar[type]
    training_covers: ClassVar[Coverage] = {}
    serving_covers: ClassVar[Coverage] = {}

    def stock(self, params: dict[str, Any], builder: "Builder") -> Any:
        """The unfitted scikit-learn object for a plan's parameters."""
        return self.cls(**params)

    def recognises(self, step: Any) -> bool:
        """Whether a scikit-learn object is of this kind. A subclass of `cls` is not."""
        return type(step) is self.cls

    def training(self, step: Any, source: TrainingInput) -> TrainingInput:
        """What the unfitted `step` makes of `source` on any split."""
        raise FastPathUnavailable

    def serving(self, step: Any, source: ServingInput) -> ServingInput:
        """What the fitted `step` makes of `source` for any request."""
        raise FastPathUnavailable


class FunctionKind(StepKind):
    """A `FunctionTransformer` around a pandas or NumPy function, which loads without Foldwise."""

    cls = FunctionTransformer
    # `recognises` has settled the function and its arguments.
    training_covers: ClassVar[Coverage] = dict.fromkeys(
        ("func", "kw_args", "feature_names_out"), ANY
    )
    serving_covers = training_covers

    def stock(self, params: dict[str, Any], builder: "Builder") -> Any:
        return self.transformer(**params)

    def transformer(self, **params: Any) -> FunctionTransformer:
        """The stock form."""
        raise NotImplementedError

    def recognises(self, step: Any) -> bool:
        return calls_same_function(step, self.transformer())


def applying(function: Any, /, **arguments: Any) -> FunctionTransformer:
    """A transformer that calls `function(X, **arguments)` and keeps the columns' names."""
    return FunctionTransformer(function, kw_args=arguments or None, feature_names_out="one-to-one")


def calls_same_function(step: Any, other: FunctionTransformer) -> bool:
    """Whether `step` is a `FunctionTransformer` with the function and arguments of `other`."""
    return type(step) is FunctionTransformer and _same(
        [step.func, step.kw_args], [other.func, other.kw_args]
    )


def covered(step: BaseEstimator, coverage: Coverage) -> bool:
    """Whether every parameter has a covered value, and `transform` gives no frames."""
    outputs = getattr(step, "_sklearn_output_config", {}).values()
    if {*outputs, get_config()["transform_output"]} != {"default"}:
        return False
    for name, default in _defaults(step.__class__).items():
        values = coverage.get(name, (default,))
        if values is not None and not any(_same(getattr(step, name), each) for each in values):
            return False
    return True


def require(condition: Any) -> None:
    """Decline, unless the condition holds."""
    if not condition:
        raise FastPathUnavailable


def require_type(source: Any, cls: type[T]) -> T:
    """The source, if it is of that class. Otherwise decline."""
    require(isinstance(source, cls))
    return source


@cache
def _defaults(cls: type) -> dict[str, Any]:
    return {name: each.default for name, each in inspect.signature(cls).parameters.items()}


def _same(a: Any, b: Any) -> bool:
    """Equality that holds across pickling, and tells `1` from `True`."""
    if type(a) is not type(b):
        return False
    if isinstance(a, methodcaller | attrgetter):
        return _same(a.__reduce__(), b.__reduce__())
    if isinstance(a, dict):
        return a.keys() == b.keys() and all(_same(a[key], b[key]) for key in a)
    if isinstance(a, list | tuple):
        return len(a) == len(b) and all(map(_same, a, b))
    return a is b or (isinstance(a, str | int | float) and (a == b or (a != a and b != b)))
