"""The target of a search as numbers or class codes, converted once for all its fits."""

from collections.abc import Hashable
from functools import cached_property
from typing import Any

import numpy as np
import pandas as pd
from sklearn.utils.multiclass import type_of_target

from foldwise.engine.candidates import CandidateStep
from foldwise.engine.fast_paths import FastPathUnavailable


class CodedTarget:
    """One column as numbers, for regressors, or as positions among its labels, for classifiers."""

    def __init__(self, y: Any) -> None:
        self.as_given, self.values = y, np.asarray(y)

    @cached_property
    def numbers(self) -> np.ndarray | None:
        """The column as float64, where metrics would compute in that."""
        y = self.values
        if y.ndim != 1 or not (y.dtype == np.float64 or y.dtype.kind in "iu"):
            return None
        return y.astype(np.float64, copy=False) if np.isfinite(y).all() else None

    @cached_property
    def coded(self) -> tuple[np.ndarray, np.ndarray] | None:
        """Each row's position among the sorted labels, and those labels; None if not classes."""
        if self.values.ndim != 1:
            return None
        try:
            codes, labels = pd.factorize(self.values, sort=True)
            # Twice over, or it warns that so many classes in so few rows look like amounts.
            usable = type_of_target(np.tile(labels, 2)) in ("binary", "multiclass")
        except (TypeError, ValueError):
            return None
        return (codes, labels) if usable and codes.min() >= 0 else None

    @cached_property
    def positions(self) -> dict[Hashable, int]:
        """Where each label stands among them all."""
        return {label: at for at, label in enumerate(self.coded[1].tolist())} if self.coded else {}

    def code(self, predicted: np.ndarray) -> np.ndarray:
        """The positions of predicted labels. Anything else is left to stock scorers."""
        if predicted.ndim != 1:
            raise FastPathUnavailable("The predictions are not one column.")
        which, labels = pd.factorize(predicted, use_na_sentinel=False)
        if not self.positions.keys() >= set(labels.tolist()):
            raise FastPathUnavailable("A predicted label is not in the target.")
        return np.array([self.positions[label] for label in labels.tolist()])[which]

    def can_code_for(self, model: CandidateStep) -> bool:
        """Whether this classifier learns the same from positions, which are quicker to sort."""
        params = model.params
        weights = params.get("class_weight")
        if isinstance(weights, dict):
            # Histogram boosting looks its class weights up by position already.
            by_label = not model.kind.__name__.startswith("Hist")
            if not (by_label and weights.keys() <= self.positions.keys()):
                return False
        names_labels = params.get("constant") is not None or isinstance(weights, list)
        return model.native and not names_labels and params.get("scoring") in (None, "loss")

    def build_coded(self, model: CandidateStep) -> Any:
        """The classifier, with its class weights keyed by position."""
        built = model.build()
        if isinstance(weights := model.params.get("class_weight"), dict):
            built.class_weight = {self.positions[label]: each for label, each in weights.items()}
        return built
