"""The candidates of a job: as the user writes them, and as scikit-learn takes them."""

from collections import defaultdict
from collections.abc import Collection, Iterator
from itertools import product
from math import prod
from typing import Any

import numpy as np
from sklearn.base import clone
from sklearn.model_selection import ParameterGrid, ParameterSampler
from sklearn.pipeline import Pipeline

from foldwise.catalogue import nesting
from foldwise.catalogue.build import Builder
from foldwise.catalogue.learners import blended_models
from foldwise.catalogue.parameters import NESTED
from foldwise.errors import Invalid, did_you_mean
from foldwise.interrupts import checkpoint
from foldwise.problem.checks.branches import BranchObstacle
from foldwise.problem.checks.obstacles import CandidateRequirements, PipelineChecker
from foldwise.problem.checks.rules import FoldShape
from foldwise.problem.grids import Distribution, Grid, count
from foldwise.problem.pipeline import ModelInputs
from foldwise.problem.portable.weighted import WeightedPipeline
from foldwise.schemas.common import Notice, Params
from foldwise.schemas.spec import JobSpec

# These decide which estimators there are, or whether those give probabilities.
_SHAPING = (*NESTED, "estimators", "loss", "voting")
_MOST_ARRANGEMENTS = 1000


class Space:
    """Checked grids over one pipeline. Candidates are JSON, under the keys that the user wrote.

    With `blends`, each member of a voting `model` is a pipeline with its own preprocessing.
    """

    def __init__(
        self,
        grids: list[Grid],
        spec: JobSpec,
        pipeline: Pipeline,
        inputs: ModelInputs,
        requirements: CandidateRequirements,
        blends: bool = False,
    ) -> None:
        self.grids = grids
        self.size = count(grids)
        self.inputs = inputs
        self._spec, self._pipeline, self._requirements = spec, pipeline, requirements
        self._fixed = {step.name: (step.estimator, step.params) for step in spec.steps}
        self._fixed["model"] = (spec.estimator, spec.params)
        self._steps = set(pipeline.named_steps)
        self._paths = _full_keys(grids, pipeline)
        self._shaping: set[str] = set()  # the keys that change which estimators there are
        self._checkers: dict[str, PipelineChecker] = {}  # by the values of those keys
        self._folds: dict[str, FoldShape | str] = {}  # what `_preprocessed` has found
        self._blends = False  # until the grids are known to be well formed
        for grid in grids:
            for key in sorted(grid, key=self._paths.__getitem__):
                self._check(grid, key)
        self._blends = blends

    def __iter__(self) -> Iterator[Params]:
        return map(self._as_written, ParameterGrid(self._for_sklearn()))

    def candidates(self) -> list[Params]:
        """Every candidate, in `ParameterGrid`'s order over the full keys."""
        return list(self)

    def draws(self, n: int, seed: int) -> Iterator[Params]:
        """`ParameterSampler`'s draws over the full keys; no more than there are candidates."""
        drawn = ParameterSampler(self._for_sklearn(), min(n, self.size or n), random_state=seed)
        return map(self._as_written, drawn)

    def path(self, key: str) -> str:
        """The pipeline's key for one of the user's."""
        path = _full_key(key, self._steps)
        head, _, rest = path.partition("__")
        translated = (
            nesting.translates_labels(self._pipeline["model"]) and "model" not in self._paths
        )
        return (
            f"model__{nesting.XGBOOST}__{rest}" if translated and head == "model" and rest else path
        )

    def build(self, params: Params) -> dict[str, Any]:
        """The arguments for `clone(pipeline).set_params`, with fresh estimators."""
        checkpoint()
        if self._blends and (members := blended_models(params)):
            return self._build_blend(params["model"], members)
        given = self.inputs.of(params)
        built: Params = {} if given is self.inputs.own else {"preprocessing": given.preprocessing()}
        for path, key in sorted((_full_key(key, self._steps), key) for key in params):
            value = self._with_fixed(path, params[key])
            builder = given.builder_for(path)
            builder.add_setting(built, self._pipeline, path, value, f"param_grid.{key}")
        return built

    def obstacle(self, params: Params, train_rows: int | None = None) -> str | None:
        """Why a candidate cannot run on the smallest fold, or on one of `train_rows` rows."""
        checkpoint()
        if self._blends and (members := blended_models(params)):
            weights = params["model"]["params"].get("weights")
            if weights is not None and len(weights) != len(members):
                return f"weights needs a number for each of the {len(members)} estimators."
            reasons = (self.obstacle({"model": each}, train_rows) for each in members.values())
            return next(filter(None, reasons), None)
        shaping, settings = {}, defaultdict[str, Params](dict)
        for key, value in params.items():
            if key in self._shaping:
                shaping[key] = value
            else:
                owner, _, name = _full_key(key, self._steps).rpartition("__")
                settings[owner][name] = value
        fold = self._requirements.fold
        if train_rows is not None:
            fold = fold._replace(rows=train_rows)
        checker = self._checker(shaping)
        handed_on = self._preprocessed(params, fold, checker.most_components(settings))
        return handed_on if isinstance(handed_on, str) else checker.obstacle(settings, handed_on)

    def notices(self) -> list[Notice]:
        """Says so if some swapped-in estimator does not get the job's fixed `params`."""
        name, fixed = self._fixed["model"]
        swaps = (value for grid in self.grids for value in _tried(grid.get("model", [])))
        names = {self._spec.estimator_of({"model": value}) for value in swaps}
        if not fixed or not (others := sorted(names - {name})):
            return []
        message = (
            f"params applies to {name} only, not to {', '.join(others)}. "
            'Give each its own: {"estimator": NAME, "params": {...}}.'
        )
        return [Notice(code="params_not_shared", message=message)]

    def _build_blend(self, described: Params, members: Params) -> dict[str, Any]:
        """The steps before the model move into each member."""
        field, own = "param_grid.model", self.inputs.own.builder
        vote = own.described(described, own.kind, field)
        kind, pipelines = WeightedPipeline if self._spec.sample_weight else Pipeline, []
        for name, model in members.items():
            given = self.inputs.of({"model": model})
            steps = {"model": given.builder.inside(type(vote)).described(model, own.kind, field)}
            steps |= {"preprocessing": given.preprocessing()} if given.plan else {}
            pipelines.append((name, kind(clone(self._pipeline).set_params(**steps).steps)))
        skipped = {name: "passthrough" for name, _ in self._pipeline.steps[:-1]}
        return skipped | {"model": vote.set_params(estimators=pipelines)}

    def _preprocessed(self, params: Params, fold: FoldShape, wanted: int) -> FoldShape | str:
        """The fold after the candidate's preprocessing, or what is wrong with that.

        If a later step needs `wanted` columns, the width is exact enough to tell.
        """
        given, branches = self.inputs.of(params), self._requirements.branches
        if given.plan is None:
            return fold
        tuned = {key: value for key, value in params.items() if key.startswith("preprocessing__")}
        key = repr([self.inputs.other_name(params), tuned, fold.rows, wanted])
        if key not in self._folds:
            built = self.build(tuned | {k: v for k, v in params.items() if k == "model"})
            only = Pipeline([("preprocessing", built.pop("preprocessing", given.preprocessing()))])
            step = only.set_params(**{path: built[path] for path in tuned})["preprocessing"]
            try:
                fold = branches.output(given.plan, step, fold)
            except BranchObstacle as obstacle:
                self._folds[key] = str(obstacle)
            else:
                width = branches.measured_width(step, wanted) if wanted else None
                self._folds[key] = fold._replace(width=width or max(fold.width, wanted))
        return self._folds[key]

    def _checker(self, shaping: Params) -> PipelineChecker:
        key = repr(shaping)
        if key not in self._checkers:
            pipeline = self._pipeline
            if shaping:
                pipeline = clone(pipeline).set_params(**self.build(shaping))
            self._checkers[key] = PipelineChecker(pipeline, self._requirements)
        return self._checkers[key]

    def _with_fixed(self, path: str, value: Any) -> Any:
        """A swapped-in estimator keeps the job's fixed `params` if they are for its class."""
        name, fixed = self._fixed.get(path, ("", {}))
        described = {"estimator": value} if isinstance(value, str) else value
        if fixed and isinstance(described, dict) and described.get("estimator") == name:
            own = described.get("params", {})
            return described | {"params": fixed | own} if isinstance(own, dict) else value
        return value

    def _check(self, grid: Grid, key: str) -> None:
        """Build each value under each estimator that the grid can put above it."""
        path, field, values = self._paths[key], f"param_grid.{key}", grid[key]
        above = {other: grid[other] for other in grid if _decides(self._paths[other], path)}
        arrangements = prod(len(_tried(each)) for each in above.values())
        _check_arrangements(arrangements, field)
        seen = set()
        for chosen in product(*map(_tried, above.values())):
            candidate = dict(zip(above, chosen, strict=True))
            swapped, outer = self.build(candidate), self.inputs.of(candidate).builder_for(path)
            builder, owner, _ = outer.locate(self._pipeline, path, swapped, field)
            if (type(owner), builder.numbered) not in seen:
                seen.add((type(owner), builder.numbered))
                self._check_values(builder, owner, key, values)

    def _check_values(self, builder: Builder, owner: Any, key: str, values: Any) -> None:
        path, field = self._paths[key], f"param_grid.{key}"
        name = path.rpartition("__")[2]
        if name in _SHAPING or name in nesting.members(owner):
            self._shaping.add(key)
            _check_arrangements(len(_tried(values)), field)
        for value in _tried(values):
            checkpoint()
            if key == "model":
                builder = self.inputs.of({key: value}).builder
            try:
                builder.value(owner, name, self._with_fixed(path, value), field)
            except Invalid as error:
                if isinstance(values, list):
                    raise
                kind = f"{values.kind} [{values.low}, {values.high}]"
                raise Invalid(f"Not every draw of {kind} will do: {error}", field) from None

    def _for_sklearn(self) -> list[Params]:
        return [
            {
                self._paths[key]: values if isinstance(values, list) else values.frozen()
                for key, values in grid.items()
            }
            for grid in self.grids
        ]

    def _as_written(self, params: Params) -> Params:
        chosen = ((key, params[path]) for key, path in self._paths.items() if path in params)
        return {key: v.item() if isinstance(v, np.generic) else v for key, v in chosen}


def _full_key(key: str, steps: Collection[str]) -> str:
    return key if key.partition("__")[0] in steps else f"model__{key}"


def _full_keys(grids: list[Grid], pipeline: Pipeline) -> dict[str, str]:
    steps, inner = list(pipeline.named_steps), nesting.members(pipeline["model"])
    swaps = any(key.endswith(("model", "estimators")) for grid in grids for key in grid)
    written: dict[str, str] = {}
    for key in (key for grid in grids for key in grid):
        head, nested, _ = key.partition("__")
        if nested and not swaps and head not in (*steps, *NESTED, *inner):
            raise Invalid(
                f"No step is named {head!r:.80}. A bare name sets the estimator."
                + did_you_mean(head, steps),
                f"param_grid.{key}",
            )
        if (other := written.setdefault(_full_key(key, steps), key)) != key:
            raise Invalid(
                f"{other!r} and {key!r} are the same parameter. Write it one way.",
                f"param_grid.{key}",
            )
    return {key: path for path, key in written.items()}


def _decides(path: str, other: str) -> bool:
    """Whether the value at `path` can change which estimator `other` belongs to."""
    parent = path.removesuffix("__estimators")
    below = other.removeprefix(f"{parent}__")
    return below != other and (parent == path or "__" in below)


def _tried(values: list[Any] | Distribution) -> list[Any]:
    return values if isinstance(values, list) else values.extremes


def _check_arrangements(arrangements: int, field: str) -> None:
    if arrangements > _MOST_ARRANGEMENTS:
        raise Invalid(
            f"{field} involves {arrangements:,} estimators; the limit is {_MOST_ARRANGEMENTS:,}. "
            "Name each estimator once, and list its parameters under keys of their own.",
            field,
        )
