"""The arguments of `tune`, where some are scikit-learn's objects, as a table and JSON fields."""

import logging
from collections.abc import Iterable, Mapping
from numbers import Integral
from typing import Any

import pandas as pd
from pydantic import BaseModel
from sklearn.base import is_classifier
from sklearn.model_selection import PredefinedSplit

from foldwise.client.bodies import is_numeric_category
from foldwise.client.objects.grids import as_grids, grid_json, pipeline_grids
from foldwise.client.objects.pipeline import JobPipeline, first_swaps
from foldwise.client.objects.refusal import cannot_send
from foldwise.client.objects.scorers import own_metric, scoring_json
from foldwise.client.objects.searches import is_search, search_fields, search_grids
from foldwise.client.objects.splitters import fold_numbers, is_splitter, splitter_json
from foldwise.client.objects.values import value_json
from foldwise.errors import Invalid, did_you_mean
from foldwise.schemas.common import Params
from foldwise.schemas.datasets import Dataset
from foldwise.schemas.missing_markers import ANYWHERE

log = logging.getLogger(__name__)

_ROLES = ("target", "groups", "order_by", "sample_weight")


def translate(data: "pd.DataFrame | Dataset", fields: Params) -> tuple[Any, Params, Params]:
    """The table to store, the job's fields, and how to read that table. No argument is changed."""
    frame = data.rename(columns=str) if isinstance(data, pd.DataFrame) else _no_rows(data)
    fields, read = dict(fields), {}
    if isinstance(fields.get("estimator", ""), str):
        fields["params"] = value_json(fields.get("params", {}), "params")
        if not isinstance(grid := fields.get("param_grid", {}), str):
            fields["param_grid"] = _one_or_many([grid_json(each) for each in as_grids(grid)])
    else:
        frame, fields = _with_estimator(frame, fields)
        read = _keeping_markers(frame, fields.get("features", ()))
    if fields.get("scoring") is not None:
        fields["scoring"] = scoring_json(fields["scoring"], "scoring")
    if isinstance(fields.get("cv"), PredefinedSplit) or _lists_splits(fields.get("cv")):
        frame, fields["cv"] = _with_fold_column(frame, fields["cv"])
    for name in ("cv", "nested_cv"):
        if is_splitter(fields.get(name)):
            fields[name] = splitter_json(fields[name], name)
    return frame if isinstance(data, pd.DataFrame) else data, fields, read


def _with_estimator(frame: pd.DataFrame, given: Params) -> tuple[pd.DataFrame, Params]:
    """What the objects imply, under the fields that the caller gave."""
    estimator, grid = given.pop("estimator"), given.pop("param_grid", None) or {}
    search = estimator if is_search(estimator) else None
    implied = search_fields(search) if search else {}
    grids = search_grids(search) if search else [] if grid == "auto" else as_grids(grid)
    pipeline = JobPipeline(
        search.estimator if search else estimator,
        frame[_features(frame, given)],
        first_swaps(grids),
        "estimator__estimator" if search else "estimator",
    )
    settled: list[str] = [name for name in ("params", "steps") if name in given]
    settled += ["param_grid"] if search and grid else []
    if "preprocessing" in given and pipeline.fields["preprocessing"] != "none":
        settled.append("preprocessing")
    if settled:
        raise Invalid(f"The estimator object settles {settled[0]}. Set it there.", settled[0])
    fields = pipeline.fields | {
        "param_grid": _one_or_many(pipeline_grids(grids, pipeline)) if grids else grid,
        "estimator_defaults": "library",
    }
    is_scored = given.get("scoring") or (search and search.scoring)
    if is_scored and is_classifier(pipeline.model) and _has_class_1(frame[given["target"]]):
        fields["positive_label"] = 1  # scikit-learn's `pos_label`, where a job takes the rarer
    if search:
        fields |= implied | _validation(search, pipeline.model, given)
    if "preprocessing" in given:
        return frame, fields | given
    return _as_fitted(frame, pipeline), fields | given | {"features": pipeline.features}


def _validation(search: Any, model: Any, given: Params) -> Params:
    """A search's `cv` and `scoring`. A number of folds means unshuffled ones, as it does there."""
    cv = 5 if search.cv is None else search.cv
    if isinstance(cv, Integral) and not (given.get("groups") or given.get("order_by")):
        kind = "stratified_kfold" if is_classifier(model) else "kfold"
        cv = {"kind": kind, "n_splits": cv, "shuffle": False}
    if "scoring" in given or search.scoring is None:
        return {"cv": cv, "scoring": own_metric(model)}
    return {"cv": cv, "scoring": scoring_json(search.scoring, "estimator__scoring", search.refit)}


def _features(frame: pd.DataFrame, given: Params) -> list[str]:
    """The columns of the notebook's `X`."""
    cv = given.get("cv")
    left_out = {given.get(role) for role in _ROLES} | set(given.get("exclude", ()))
    left_out.add(cv.get("column") if isinstance(cv, Mapping) else None)
    features = given.get("features")
    for field, names in (("target", [given.get("target")]), ("features", features)):
        for name in () if names is None else names:
            if name not in frame:
                hint = did_you_mean(str(name), frame.columns)
                raise Invalid(f"The data has no column {name!r:.80}.{hint}", field)
    return [name for name in frame if name not in left_out] if features is None else [*features]


def _as_fitted(frame: pd.DataFrame, pipeline: JobPipeline) -> pd.DataFrame:
    """The frame with the dtypes under which the server stores what scikit-learn would see.

    It would read strings such as "12" as numbers, and store categorical numbers as strings.
    """
    changed = {}
    for name in set(pipeline.features) - set(pipeline.texts):
        column = frame[name]
        if pd.api.types.infer_dtype(column) == "string":
            changed[name] = column.astype("category")
            _warn_if_trimming_matters(name, changed[name].cat.categories)
        elif is_numeric_category(column.dtype) and not pipeline.reads_categories:
            changed[name] = column.to_numpy()
    frame = frame.copy(deep=False)
    for name, values in changed.items():
        frame[name] = values
    return frame


def _warn_if_trimming_matters(name: str, levels: pd.Index) -> None:
    """The server trims strings, which may blank some, merge them or change an encoder's order."""
    trimmed = levels.str.strip()
    if "" in trimmed or not (trimmed.is_unique and trimmed.is_monotonic_increasing):
        log.warning(
            "%r holds blank strings, or spaces around some values. The server trims those and "
            "takes a blank for missing, so scores may differ from scikit-learn's on this frame. "
            "Do the same to the column to make them agree.",
            name,
        )


def _lists_splits(cv: Any) -> bool:
    return isinstance(cv, Iterable) and not isinstance(cv, str | Mapping | BaseModel)


def _with_fold_column(frame: pd.DataFrame, cv: Any) -> tuple[pd.DataFrame, Params]:
    if frame.empty:
        fix = 'Give a DataFrame, or name a column in cv={"kind": "predefined", "column": ...}.'
        raise cannot_send("cv", "folds cannot be added to a file or a stored dataset", fix)
    name = "fold"
    while name in frame:
        name = f"cv_{name}"
    folds = fold_numbers(cv.split() if is_splitter(cv) else cv, len(frame), "cv")
    return frame.assign(**{name: folds}), {"kind": "predefined", "column": name}


def _keeping_markers(frame: pd.DataFrame, features: Iterable[str]) -> Params:
    """Strings such as "?" are values to scikit-learn, where the server would take them for gaps."""
    strings = frame[list(features)].select_dtypes(exclude=["number", "bool", "datetime"])
    found = {text for _, column in strings.items() for text in column[column.isin(ANYWHERE)]}
    return {"missing": [f"!{text}" for text in sorted(found - {""})]} if found - {""} else {}


def _has_class_1(y: pd.Series) -> bool:
    """Whether there are two classes, one of which is the number 1. A stored table's may be."""
    if y.empty:
        return y.dtype == int
    labels = y.dropna().unique().tolist()
    return len(labels) == 2 and any(label == 1 and label is not True for label in labels)


def _no_rows(dataset: Dataset) -> pd.DataFrame:
    """A stored table's columns. Those that hold two different numbers have the dtype int."""
    dtypes = {
        column.name: {"boolean": bool, "number": int if column.distinct == 2 else float}.get(
            column.type, object
        )
        for column in dataset.columns
    }
    return pd.DataFrame(columns=list(dtypes)).astype(dtypes)


def _one_or_many(grids: list[Params]) -> Params | list[Params]:
    return grids[0] if len(grids) == 1 else grids
