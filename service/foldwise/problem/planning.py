"""Resolves a job's `preprocessing` into the column plan that it stores."""

import re
from collections.abc import Collection, Sequence
from dataclasses import dataclass, replace

import pandas as pd
from sklearn.utils import get_tags

from foldwise.catalogue.build import Builder
from foldwise.catalogue.registry import ENTRIES
from foldwise.columns.auto import EstimatorNeeds, TableFacts, auto_plan
from foldwise.columns.branches import given_branches, passthrough, unused_name
from foldwise.columns.layout import layout_of
from foldwise.columns.words import has_unspaced_script
from foldwise.engine.search_data import Split
from foldwise.problem.automatic import learners_needs
from foldwise.problem.grids import grid_keys
from foldwise.problem.needs import mentions, needs_by_estimator, shared_needs
from foldwise.schemas.column_plan import Branch, ColumnPlan
from foldwise.schemas.datasets import Column
from foldwise.schemas.spec import JobSpec, Preprocessing, Step

_SPLITS_CHECKED = 10
_REFUSED_BY_BOOSTERS = re.compile(r'[\[\]{}<":,]|[^\S ]')


def plan_columns(
    spec: JobSpec,
    features: list[Column],
    ids: Collection[str],
    X: pd.DataFrame,
    splits: Sequence[Split],
    builder: Builder,
) -> ColumnPlan | None:
    """The plan for the training rows `X`. Of the `ids`, only their presence is used."""
    version = spec.preprocessing_version or 1
    if spec.preprocessing == "none":
        return _without_names(spec, features) if version >= 2 else None
    unspaced = [c.name for c in features if c.type == "text" and has_unspaced_script(X[c.name])]
    facts = TableFacts(len(X), len(builder.classes or ()), ids, unspaced)
    planner = _Planner(spec, features, facts, version, builder)
    if version < 2:
        return planner.plan(spec.estimator, shared_needs(spec))
    chooses = spec.estimator == "auto"
    by_name = learners_needs(spec, builder.task) if chooses else needs_by_estimator(spec)
    if _width_may_vary(spec, X, splits):  # which would move the codes that come after it
        by_name = {name: replace(needs, native=False) for name, needs in by_name.items()}
    plans = {name: planner.plan(name, needs) for name, needs in by_name.items()}
    own = next(iter(plans.values()))
    return own.model_copy(update={"by_estimator": {n: p for n, p in plans.items() if p != own}})


@dataclass(frozen=True)
class _Planner:
    """Makes the plan of one estimator: the job's own branches, then those for the remainder."""

    spec: JobSpec
    features: list[Column]
    facts: TableFacts
    version: int
    builder: Builder

    def plan(self, estimator: str, needs: EstimatorNeeds) -> ColumnPlan:
        plan = self._with_needs(estimator, needs)
        if not plan.native_categories:
            return plan
        layout = layout_of(plan, (), self.features, self.facts.classes)
        # XGBoost is told the type of every column, and the others the position of each category.
        placed = len(layout.categories) == len(plan.native_categories)
        if placed and (layout.width is not None or ENTRIES[estimator].package != "xgboost"):
            return plan
        return self._with_needs(estimator, replace(needs, native=False))

    def _with_needs(self, estimator: str, needs: EstimatorNeeds) -> ColumnPlan:
        given = self.spec.preprocessing
        if not isinstance(given, Preprocessing):
            return auto_plan(self.features, self.facts, needs, self.version)
        branches = given_branches(given.branches, self.features)
        named = {name for branch in branches for name in branch.columns}
        rest = [column for column in self.features if column.name not in named]
        plan = auto_plan(rest if given.remainder == "auto" else [], self.facts, needs, self.version)
        added = [passthrough(rest)] if rest and given.remainder == "passthrough" else plan.branches
        for branch in added:
            name = unused_name(branch.name, [each.name for each in branches])
            branches.append(branch.model_copy(update={"name": name}))
        threshold = given.sparse_threshold if self._takes_sparse(estimator) else 0.0
        if plan.branches:  # the automatic text branch counts on what `needs` says
            threshold = max(threshold, plan.sparse_threshold) if needs.sparse else 0.0
        return plan.model_copy(update={"branches": branches, "sparse_threshold": threshold})

    def _takes_sparse(self, estimator: str) -> bool:
        """Whether what follows the plan does. Where it does not, a notebook needs dense too."""
        if self.spec.steps:
            step = self.spec.steps[0]
            name, params, field = step.estimator, step.params, "steps.0.params"
            first = self.builder.estimator(name, params, "transformer", field)
        elif (entry := ENTRIES[estimator]).sparse:
            return True
        else:
            first = entry.cls()
        return get_tags(first).input_tags.sparse


def _width_may_vary(spec: JobSpec, X: pd.DataFrame, splits: Sequence[Split]) -> bool:
    """Whether a branch of the job's own can give other columns than its plan says.

    A grid may swap its steps or add indicators, and an imputer drops a column that is empty.
    """
    paths = [key.split("__") for key in grid_keys(spec.param_grid)]
    into_branches = (path for path in paths if path[0] == "preprocessing")
    if any(len(path) == 3 or path[-1] == "add_indicator" for path in into_branches):
        return True
    known = (X[name].notna().to_numpy() for branch in spec.branches for name in branch.columns)
    folds = splits[:_SPLITS_CHECKED]
    return any(not each[split.train].any() for each in known if not each.all() for split in folds)


def _without_names(spec: JobSpec, features: Sequence[Column]) -> ColumnPlan | None:
    """LightGBM and XGBoost refuse some column names, so there they get the numbers alone."""
    names = [column.name for column in features]
    clash = len({name.replace(" ", "_") for name in names}) < len(names)  # as LightGBM spells them
    refused = clash or any(map(_REFUSED_BY_BOOSTERS.search, names))
    if not refused or not mentions(spec, ("lightgbm", "xgboost")):
        return None
    branch = Branch(
        name="number",
        columns=names,
        steps=[Step(name="cast", estimator="ToFloat")],
        automatic=False,
    )
    return ColumnPlan(branches=[branch], sparse_threshold=0.0, max_width=0)
