"""The kinds of step that a branch can hold. To add one, subclass `StepKind` and list it here."""

from typing import Any

from foldwise.columns.steps.dates import DatePartsKind, ParseDatesKind, SwapDayAndMonthKind
from foldwise.columns.steps.encoding import OneHotEncoderKind, OrdinalEncoderKind, TargetEncoderKind
from foldwise.columns.steps.functions import (
    FunctionTransformerKind,
    IsMissingKind,
    ToFloatKind,
    ToMatrixKind,
)
from foldwise.columns.steps.imputing import SimpleImputerKind
from foldwise.columns.steps.kind import StepKind
from foldwise.columns.steps.scaling import MinMaxScalerKind, RobustScalerKind, StandardScalerKind
from foldwise.columns.steps.text import CountVectorizerKind, FlattenKind, TfidfVectorizerKind
from foldwise.engine.candidates import named_steps
from foldwise.engine.fast_paths import FastPathUnavailable

# Stored plans hold these names, so what a name and its parameters build must never change.
KINDS: dict[str, StepKind] = {
    kind.name: kind
    for kind in (
        SimpleImputerKind(),
        ToFloatKind(),
        IsMissingKind(),
        ToMatrixKind(),
        FunctionTransformerKind(),
        StandardScalerKind(),
        MinMaxScalerKind(),
        RobustScalerKind(),
        OneHotEncoderKind(),
        OrdinalEncoderKind(),
        TargetEncoderKind(),
        SwapDayAndMonthKind(),
        ParseDatesKind(),
        DatePartsKind(),
        FlattenKind(),
        CountVectorizerKind(),
        TfidfVectorizerKind(),
    )
}


def kind_of(step: Any) -> StepKind:
    """The kind of a scikit-learn object. Raises `FastPathUnavailable` if it has none."""
    for kind in KINDS.values():
        if kind.recognises(step):
            return kind
    raise FastPathUnavailable


def steps_of(branch: Any) -> list[Any]:
    """The transformers that do something in a branch, which is a pipeline or a single step."""
    steps = [step for _, step in named_steps(branch) or [("", branch)]]
    return [step for step in steps if step not in (None, "passthrough")]
