"""From a job's spec and its table to a `Problem`, with every check that needs no fit."""

from collections.abc import Callable
from dataclasses import dataclass, replace
from functools import reduce
from operator import or_
from typing import Any

import numpy as np
import pandas as pd
from sklearn.metrics import get_scorer
from sklearn.pipeline import Pipeline

from foldwise.catalogue.build import Builder
from foldwise.catalogue.registry import find_entry
from foldwise.catalogue.scorers import make_scorers
from foldwise.columns.training import FastStepFitter
from foldwise.engine.search_data import SearchData, Split
from foldwise.errors import Invalid
from foldwise.problem import automatic
from foldwise.problem.checks import leaks, limits, metrics
from foldwise.problem.checks.branches import IN_BRANCH, BranchChecker
from foldwise.problem.checks.doubts import column_doubts
from foldwise.problem.checks.folds import SplitChecker, SplitMinimums
from foldwise.problem.checks.obstacles import CandidateRequirements
from foldwise.problem.checks.rules import FoldShape
from foldwise.problem.definition import Problem, Rows
from foldwise.problem.features import choose_features, name_columns, used_for_presence
from foldwise.problem.grids import Grid, read_grids
from foldwise.problem.holdout import split_holdout
from foldwise.problem.pipeline import ModelInputs, make_pipeline
from foldwise.problem.planning import plan_columns
from foldwise.problem.roles import in_time_order
from foldwise.problem.space import Space
from foldwise.problem.splits import RowStructure, resolve_cv
from foldwise.problem.suggested import suggest_grid
from foldwise.problem.suspects import find_suspects
from foldwise.problem.target import Target, choose_positive, read_target
from foldwise.schemas.column_plan import ColumnPlan
from foldwise.schemas.common import Notice, Task
from foldwise.schemas.datasets import Column
from foldwise.schemas.spec import LATEST_PREPROCESSING, JobSpec, Splitter
from foldwise.settings import MB, Settings
from foldwise.tables.pandas_arguments import read_csv_arguments
from foldwise.tables.table import Table

_ARRAY_MB = 4096  # the largest array of a fit, unless workers have a memory limit
_OUTER_SPLITS_CHECKED = 5


@dataclass(frozen=True, eq=False)
class _JobData:
    """A job's features and target, split into training rows and hold-out."""

    task: Task
    columns: list[Column]
    target: Target
    train: Rows
    holdout: Rows | None
    split_checker: SplitChecker


@dataclass(frozen=True, eq=False)
class _JobSplits:
    """A job's CV splitters, and their splits of the training rows."""

    cv: Splitter
    outer_cv: Splitter | None
    splits: list[Split]
    searches: int  # one, and one more for each outer split
    own: SplitMinimums  # of `splits`
    least: SplitMinimums  # of those, the hold-out and nested CV


def prepare(
    spec: JobSpec,
    table: Table,
    settings: Settings,
    plan: ColumnPlan | None = None,
    test: Table | None = None,
) -> Problem:
    """Raises `Invalid` for a job that cannot succeed. The resolved spec gives the same problem.

    `plan` is the column plan that a job has stored. Without one, the spec's rules make it.
    `test` is the table that `holdout.dataset` names.
    """
    spec = spec.changed(preprocessing_version=spec.preprocessing_version or LATEST_PREPROCESSING)
    named_task = None if spec.estimator == "auto" else _task(spec)
    if spec.is_automatic and spec.threshold is not None:
        fix = "Leave it out, and then send it to POST /jobs/{id}/models."
        raise Invalid(f"An automatic search takes no threshold. {fix}", "threshold")
    spec = name_columns(spec, table)
    [target_column] = (column for column in table.columns if column.name == spec.target)
    if named_task:
        spec, task = automatic.without_choices(spec, named_task), named_task
        target = read_target(target_column, table.frame[spec.target], task)
    else:
        spec, task, target = automatic.resolve(
            spec, target_column, table.frame[spec.target], settings
        )
    columns, notices = choose_features(spec, table, plan)
    spec = _with_defaults(spec, target, settings)
    spec, train, holdout, of_copies = split_holdout(spec, table, columns, target, test)
    split_checker = SplitChecker(train, target.classes, target.codes_at(train.positions), spec)
    data = _JobData(task, columns, target, train, holdout, split_checker)
    folds = _make_splits(spec, data, settings)
    spec = spec.changed(cv=folds.cv, nested_cv=folds.outer_cv)
    if spec.scoring is None:
        spec = spec.changed(scoring=metrics.default_metric(spec, task, folds.least))
    weighted = spec.sample_weight is not None
    scorers = make_scorers(
        spec.scoring_entries, task, target.classes, spec.positive_label, weighted=weighted
    )
    notices += _check_metrics(spec, data, folds)
    builder = _builder(spec, data, folds)
    if plan is None:
        ids = used_for_presence(spec, table, columns)
        plan = plan_columns(spec, columns, ids, train.X, folds.splits, builder)
    inputs = ModelInputs(spec, plan, columns, builder)
    pipeline, space_of = _search_space(spec, inputs, data, folds, scorers, settings)
    if spec.param_grid == "auto":
        spec = spec.changed(
            param_grid=suggest_grid(spec, pipeline["model"], data.train.y, space_of)
        )
    space = space_of(_checked_grids(automatic.as_model_grid(spec, task), data, folds, settings))
    _check_some_can_run(spec, space, folds.least.train_rows)
    notices += space.notices() + of_copies
    dropped = len(table.frame) - len(target.y)
    return Problem(
        spec=spec,
        task=task,
        columns=columns,
        column_plan=plan,
        read_csv=read_csv_arguments(table.read_as, [column.name for column in table.columns]),
        target=target_column,
        classes=target.classes,
        train=train,
        holdout=data.holdout,
        dropped=dropped,
        search_data=SearchData(
            estimator=pipeline,
            X=train.X,
            y=train.y,
            scorers=scorers,
            sample_weight=train.sample_weight,
            return_train_score=spec.return_train_score,
            kernel_bytes=settings.kernel_memory_mb * MB,
            step_fitter=FastStepFitter,
            keeps_responses=spec.is_automatic and bool(spec.ensemble),
        ),
        cv=split_checker.splitter(folds.cv),
        outer_cv=split_checker.splitter(folds.outer_cv) if folds.outer_cv else None,
        splits=folds.splits,
        space=space,
        warnings=_row_notices(spec, dropped) + notices + _data_notices(spec, table, data, folds),
        suspects=find_suspects(spec, table, columns) if _splits_at_random(spec) else [],
    )


def _splits_at_random(spec: JobSpec) -> bool:
    given_holdout = spec.holdout is not None and spec.holdout.dataset is not None
    return not (spec.groups or spec.fold_column or in_time_order(spec) or given_holdout)


def _task(spec: JobSpec) -> Task:
    kind = find_entry(spec.estimator, "estimator").kind
    if kind == "transformer":
        raise Invalid(
            f"{spec.estimator} is a transformer. Put it in steps, and name a classifier or a "
            "regressor as the estimator.",
            "estimator",
        )
    return "classification" if kind == "classifier" else "regression"


def _with_defaults(spec: JobSpec, target: Target, settings: Settings) -> JobSpec:
    return spec.changed(
        tied_times=spec.tied_times or "together",
        inner_folds=spec.inner_folds or "follow",
        refit_on=spec.refit_on or ("all" if in_time_order(spec) else "train"),
        positive_label=choose_positive(spec.positive_label, target),
        estimator_defaults=spec.estimator_defaults or "job",
        search=limits.resolve_search(spec.search),
        time_limit=spec.time_limit or settings.time_limit,
        fit_time_limit=spec.fit_time_limit or settings.fit_time_limit,
    )


def _make_splits(spec: JobSpec, data: _JobData, settings: Settings) -> _JobSplits:
    groups, split_checker = data.train.groups if spec.groups else None, data.split_checker
    structure = RowStructure(
        classifying=data.task == "classification",
        groups=None if groups is None else int(np.count_nonzero(np.bincount(groups))),
        ordered=in_time_order(spec),
        shuffled=spec.holdout is not None and spec.holdout.dataset is None,
        seed=spec.seed,
    )
    cv = resolve_cv(spec.cv, structure, "cv")
    splits = split_checker.split(cv, "cv")
    own = split_checker.minimums(splits, "cv")
    least = own | _holdout_minimums(data, own)
    if spec.nested_cv is None:
        return _JobSplits(cv, None, splits, 1, own, least)
    outer_cv = resolve_cv(spec.nested_cv, structure, "nested_cv")
    if "predefined" in (cv.kind, outer_cv.kind):
        raise Invalid(
            "Predefined folds cannot be nested. Leave nested_cv out, or name the column in groups "
            "and use leave_one_group_out.",
            "nested_cv",
        )
    outer = split_checker.split(outer_cv, "nested_cv")
    limits.check_cells(1, len(splits) * (1 + len(outer)), settings, "nested_cv")
    smallest = sorted(outer, key=lambda split: split.train_size)[:_OUTER_SPLITS_CHECKED]
    nested = [outer, *(split_checker.split(cv, "nested_cv", split.train) for split in smallest)]
    least = reduce(or_, (split_checker.minimums(each, "nested_cv") for each in nested), least)
    return _JobSplits(cv, outer_cv, splits, 1 + len(outer), own, least)


def _holdout_minimums(data: _JobData, own: SplitMinimums) -> SplitMinimums:
    if data.holdout is None:
        return own
    classes = len(pd.unique(data.holdout.y)) if data.target.classes else 0
    return replace(own, test_rows=len(data.holdout.y), test_classes=classes)


def _check_metrics(spec: JobSpec, data: _JobData, folds: _JobSplits) -> list[Notice]:
    if data.target.classes:
        return metrics.check_class_metrics(spec, folds.least, len(data.target.classes))
    metrics.check_regression_metrics(spec, folds.least, data.target.y)
    return []


def _smallest_fold(data: _JobData, folds: _JobSplits, settings: Settings) -> FoldShape:
    classes = data.target.classes
    return FoldShape(
        rows=folds.own.train_rows,
        width=len(data.columns),
        most_cells=(settings.worker_memory_mb or _ARRAY_MB) * MB // 8,
        classes=len(classes or ()),
        rarest=folds.own.rarest,
        least_target=0.0 if classes else float(data.train.y.min()),
    )


def _builder(spec: JobSpec, data: _JobData, folds: _JobSplits) -> Builder:
    return Builder(
        data.task,
        spec.seed,
        data.target.classes,
        spec.positive_label,
        fold_lacks_class=not folds.least.rarest,
        metrics=tuple(spec.scoring_entries),
        follows_job=spec.estimator_defaults == "job",
    )


def _search_space(
    spec: JobSpec,
    inputs: ModelInputs,
    data: _JobData,
    folds: _JobSplits,
    scorers: dict[str, Any],
    settings: Settings,
) -> tuple[Pipeline, Callable[[list[Grid]], Space]]:
    """The pipeline, and what makes a checked space of grids over it."""
    spec, blends = automatic.as_model_grid(spec, data.task), spec.estimator == "auto"
    pipeline = make_pipeline(spec, inputs.own)
    branches = BranchChecker(data.columns, data.train, data.holdout, folds.splits)
    fold = _smallest_fold(data, folds, settings)
    if inputs.own.plan is None:
        fold = branches.untouched(list(data.train.X), fold)
    if spec.threshold is not None:
        if spec.positive_label is None:
            raise Invalid("A threshold divides two classes. Leave it out.", "threshold")
        scorers = scorers | {"threshold": get_scorer("neg_log_loss")}  # both need probabilities
    requirements = CandidateRequirements(fold, branches, scorers, spec.sample_weight is not None)
    return pipeline, lambda grids: Space(grids, spec, pipeline, inputs, requirements, blends)


def _checked_grids(
    spec: JobSpec, data: _JobData, folds: _JobSplits, settings: Settings
) -> list[Grid]:
    assert spec.param_grid != "auto"
    grids = read_grids(spec.param_grid, settings.max_candidates)
    limits.check_size(grids, spec.search, len(folds.splits) * folds.searches, settings)
    if spec.search.kind == "halving":
        limits.check_halving(len(folds.splits), len(data.target.classes or ()), len(data.train.y))
    return grids


def _check_some_can_run(spec: JobSpec, space: Space, train_rows: int) -> None:
    draws = spec.search.n_iter
    reasons: dict[str, None] = {}
    for params in space.draws(draws, spec.seed) if draws else space:
        if (reason := space.obstacle(params, train_rows)) is None:
            return
        reasons[reason] = None
    field = "param_grid" if any(space.grids) else "params"
    if all(reason.startswith(IN_BRANCH) for reason in reasons):
        field = "preprocessing.branches"
    if len(reasons) == 1:
        raise Invalid(next(iter(reasons)), field)
    raise Invalid(f"No candidate can run. {' '.join(list(reasons)[:2])}", field)


def _row_notices(spec: JobSpec, dropped: int) -> list[Notice]:
    notices = []
    if dropped:
        message = f"Rows dropped for having no value in {spec.target!r}: {dropped:,}."
        notices.append(Notice(code="rows_dropped", message=message))
    if in_time_order(spec) and spec.order_by is None:
        message = "time_series takes the file's order as time. If it is not, set order_by."
        notices.append(Notice(code="file_order", message=message))
    return notices


def _data_notices(spec: JobSpec, table: Table, data: _JobData, folds: _JobSplits) -> list[Notice]:
    roles = [spec.target, spec.groups, spec.order_by, spec.sample_weight, spec.fold_column]
    notices = [
        *column_doubts(table.warnings, [*filter(None, roles), *data.train.X]),
        *data.split_checker.rare_classes(folds.cv, folds.own),
        *leaks.target_leaks(data.train, data.columns, data.split_checker.codes),
    ]
    if spec.order_by and spec.tied_times == "apart":
        notices += leaks.tied_times(spec.order_by, data.train, data.holdout, folds.splits)
    if data.holdout and spec.holdout and spec.holdout.dataset:
        notices += leaks.overlapping_tables(spec, data.train, data.holdout)
    return notices
