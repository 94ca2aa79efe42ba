"""A notebook's pipeline as a job's `preprocessing`, `steps` and `estimator`."""

import re
from collections.abc import Iterator, Mapping, Sequence
from typing import Any, NamedTuple

import numpy as np
import pandas as pd
from sklearn.base import is_classifier
from sklearn.compose import ColumnTransformer, make_column_selector
from sklearn.pipeline import FeatureUnion, Pipeline

from foldwise.client.objects.refusal import cannot_send, name_of
from foldwise.client.objects.values import estimator_json, is_estimator
from foldwise.schemas.common import Params

_RESERVED = (
    *("preprocessing", "model", "steps", "memory", "verbose", "transform_input", "transformers"),
    *("remainder", "sparse_threshold", "n_jobs", "transformer_weights"),
)


class Part(NamedTuple):
    """An estimator, or "passthrough", with its key in the notebook's `set_params`."""

    key: str
    estimator: Any


class JobPipeline:
    """The fields of a job that fits what `estimator` does on the columns of `X`.

    `swaps` has the first estimator that the grid gives each key. `where` names it in errors.
    """

    def __init__(self, estimator: Any, X: pd.DataFrame, swaps: Params, where: str) -> None:
        self._X, self._swaps, self._where = X, swaps, where
        self.keys: dict[str, str] = {}
        """The job's key for each of the notebook's steps."""
        self.steps: dict[str, Params] = {}
        """Each step's JSON, by the notebook's key."""
        self.placeholders: list[str] = []
        """The steps that pass their input through unless the grid fills them."""
        self.features = list(X.columns)
        self.texts: list[str] = []
        """The columns that go to a vectorizer."""
        *transformers, last = self._parts = list(_flattened(Part("", estimator)))
        self.model = last.estimator if is_estimator(last.estimator) else swaps.get(last.key)
        self.steps[last.key] = estimator_json(self.model, self._path(last.key))
        self.keys[last.key] = "model" if last.key else ""
        preprocessing, transformers = self._preprocessing(transformers)
        self.fields = self.steps[last.key] | {
            "preprocessing": preprocessing,
            "steps": self._chain(transformers, ""),
        }

    @property
    def reads_categories(self) -> bool:
        """Whether the model would see which columns of a DataFrame are categorical, and care."""
        outputs = [getattr(part.estimator, "_sklearn_output_config", {}) for part in self._parts]
        gets_frame = all(each.get("transform") == "pandas" for each in outputs[-2:-1])
        return gets_frame and name_of(self.model).startswith(("HistGradient", "LGBM", "XGB"))

    def step_of(self, key: str) -> str:
        """The notebook's key of the step that a grid key replaces, or sets a parameter of."""
        for step in self.keys:
            if not step or f"{key}__".startswith(f"{step}__"):
                return step
        raise cannot_send(
            f"param_grid[{key!r}]",
            "a grid can replace a single step or set its parameters, and this key does neither",
            f"The steps are {', '.join(self.keys)}.",
        )

    def job_key(self, key: str) -> str:
        """The job's name for one of the notebook's grid keys."""
        step = self.step_of(key)
        return self.keys[step] + key.removeprefix(step)

    def _preprocessing(self, parts: list[Part]) -> tuple[Any, list[Part]]:
        """The job's `preprocessing`, and the transformers that come after it."""
        if parts and isinstance(parts[0].estimator, ColumnTransformer | FeatureUnion):
            return self._by_column(*parts[0]), parts[1:]
        if not parts or all(map(_holds_numbers, self._X.dtypes)):
            return "none", parts
        # Only a branch takes strings. A threshold of 1 leaves its sparse output sparse.
        branch = self._branch("columns", self.features, parts)
        return {"branches": [branch], "remainder": "drop", "sparse_threshold": 1.0}, []

    def _by_column(self, key: str, step: Any) -> Params:
        if step.transformer_weights:
            where = self._path(f"{key}__transformer_weights")
            raise cannot_send(where, "branches have no weights", "Leave them out.")
        if isinstance(step, FeatureUnion):
            listed = [(name, each, self.features) for name, each in step.transformer_list]
        else:
            listed = [
                (name, each, self._columns(selection, f"{key}__{name}"))
                for name, each, selection in step.transformers
            ]
            named = {column for _, _, columns in listed for column in columns}
            rest = [column for column in self.features if column not in named]
            listed.append(("remainder", step.remainder, rest))
        branches: list[Params] = []
        for name, each, columns in listed:
            if columns and each != "drop":
                free = _free_name(name, [branch["name"] for branch in branches])
                parts = list(_flattened(Part(f"{key}__{name}", each)))
                branches.append(self._branch(free, columns, parts))
        used = {column for branch in branches for column in branch["columns"]}
        self.features = [column for column in self.features if column in used]
        threshold = getattr(step, "sparse_threshold", 1.0)
        return {"branches": branches, "remainder": "drop", "sparse_threshold": threshold}

    def _branch(self, name: str, columns: list[str], parts: Sequence[Part]) -> Params:
        steps = self._chain(parts, f"preprocessing__{name}__")
        if any(step["estimator"].endswith("Vectorizer") for step in steps):
            self.texts += columns
        return {"name": name, "columns": columns, "steps": steps}

    def _chain(self, parts: Sequence[Part], prefix: str) -> list[Params]:
        steps: list[Params] = []
        for key, estimator in parts:
            if estimator in ("passthrough", None):
                if (estimator := self._swaps.get(key)) is None:
                    continue
                self.placeholders.append(key)
            name = _free_name(key.rpartition("__")[2], [step["name"] for step in steps])
            self.keys[key], self.steps[key] = prefix + name, self._transformer(key, estimator)
            steps.append({"name": name, **self.steps[key]})
        return steps

    def _transformer(self, key: str, estimator: Any) -> Params:
        described = estimator_json(estimator, self._path(key))
        params = described["params"]
        if described["estimator"] == "TargetEncoder" and isinstance(estimator.cv, int):
            # The folds that its `cv`, `shuffle` and `random_state` stand for.
            stratified = is_classifier(self.model) and estimator.target_type != "continuous"
            shuffle, seed = params.pop("shuffle", True), params.pop("random_state", None)
            params["cv"] = {
                "kind": "stratified_kfold" if stratified else "kfold",
                "n_splits": estimator.cv,
                "shuffle": shuffle,
                "random_state": seed if shuffle else None,
            }
        return described

    def _columns(self, selection: Any, key: str) -> list[str]:
        """The names of the columns that any of `ColumnTransformer`'s ways to select picks."""
        where = f"the columns of {self._path(key)}"
        if type(selection) is make_column_selector:
            if self._X.empty and (selection.dtype_include or selection.dtype_exclude):
                fix = "Give the data as a DataFrame, or list the columns."
                raise cannot_send(where, "only a DataFrame has pandas' dtypes", fix)
            return selection(self._X)
        if callable(selection):
            fix = "List them, or use make_column_selector."
            raise cannot_send(where, f"{name_of(selection)} is code", fix)
        is_slice, names = isinstance(selection, slice), self._X.columns.to_series()
        keys = [selection.start, selection.stop] if is_slice else np.ravel(selection).tolist()
        by_name = any(isinstance(each, str) for each in keys)
        try:
            return (names.loc if by_name else names.iloc)[selection if is_slice else keys].tolist()
        except (KeyError, IndexError, ValueError) as error:
            raise cannot_send(where, f"they are not all among the features ({error})") from None

    def _path(self, key: str) -> str:
        return f"{self._where}__{key}" if key else self._where


def first_swaps(grids: Sequence[Mapping[str, Any]]) -> Params:
    """For each key whose values hold estimators, the first of them."""
    swaps: Params = {}
    for key, values in (item for grid in grids for item in grid.items()):
        for value in filter(is_estimator, values if isinstance(values, list | tuple) else ()):
            swaps.setdefault(key, value)
    return swaps


def _flattened(part: Part) -> Iterator[Part]:
    if type(part.estimator) is not Pipeline:
        yield part
        return
    for name, step in part.estimator.steps:
        yield from _flattened(Part(f"{part.key}__{name}" if part.key else name, step))


def _free_name(name: str, taken: Sequence[str]) -> str:
    """The name, in the letters that the server takes, and with a number if it is in use."""
    name = "_".join(re.findall(r"[^\W_]+", name[:50]))
    name = name if name[:1].isalpha() else f"step{name}"
    names = (name, *(f"{name}_{number}" for number in range(2, len(taken) + 3)))
    return next(each for each in names if each not in (*taken, *_RESERVED))


def _holds_numbers(dtype: Any) -> bool:
    return getattr(dtype, "categories", pd.Index([], dtype)).dtype.kind in "biuf"
