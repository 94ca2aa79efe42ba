"""The outputs that a prediction can be asked for, and what each is called in every reply format.

A request's options become a set of outputs here. The batcher, the predictor and the writers of
JSON, CSV and tensors then handle each output alike, by its name.
"""

from collections.abc import Callable, Iterable, Sequence
from typing import Any, Literal, NamedTuple, Protocol

import numpy as np

from foldwise.schemas.models import Model

Output = Literal["predictions", "probabilities"]
"""An output's name, which is also its field in a JSON reply."""
Outputs = frozenset[Output]
"""The outputs wanted. "predictions" is always among them."""
Answers = dict[Output, np.ndarray]
"""An array for each output wanted, in the order of `FORMATS`, with one entry for each row."""
AnswerLists = dict[Output, list[Any]]
"""The same as lists, which JSON can hold."""

PREDICTIONS: Outputs = frozenset({"predictions"})
WITH_PROBABILITIES: Outputs = frozenset({"predictions", "probabilities"})


class OutputFormat(NamedTuple):
    """How one output appears in replies."""

    method: str
    """The estimator's method that gives it, which also names its tensor under `/v2`."""
    csv_columns: Callable[[Model], list[str]]
    json_labels: Callable[[Model], dict[str, Any]] | None = None
    """Fields that come before it in JSON, and say what its columns are."""


FORMATS: dict[Output, OutputFormat] = {
    "predictions": OutputFormat("predict", lambda _: ["prediction"]),
    "probabilities": OutputFormat(
        "predict_proba",
        lambda model: [f"probability_{label}" for label in model.classes or ()],
        lambda model: {"classes": model.classes},
    ),
}
BY_METHOD = {form.method: name for name, form in FORMATS.items()}


class OutputOptions(Protocol):
    """The options of predict that choose outputs, in a JSON body or in the query."""

    @property
    def probabilities(self) -> bool | None: ...


def requested_outputs(*sources: OutputOptions | None) -> Outputs:
    """The outputs that any of a request's sources of options asks for."""
    for options in sources:
        if options is not None and options.probabilities:
            return WITH_PROBABILITIES
    return PREDICTIONS


def outputs_of_methods(methods: Iterable[str]) -> Outputs:
    """The outputs that these methods of an estimator give. Other names are ignored."""
    return PREDICTIONS | {BY_METHOD[method] for method in methods if method in BY_METHOD}


def slice_answers(answers: Answers, start: int, stop: int) -> Answers:
    """The answers for some of the rows."""
    return {name: values[start:stop] for name, values in answers.items()}


def concat_answers(parts: Sequence[Answers]) -> Answers:
    """The answers for the rows of all the parts."""
    return {name: np.concatenate([part[name] for part in parts]) for name in parts[0]}


def as_lists(answers: Answers) -> AnswerLists:
    """The answers as plain Python values."""
    return {name: values.tolist() for name, values in answers.items()}
