"""A separate dataset as the hold-out, read with the training table's types."""

from collections.abc import Sequence

import pandas as pd

from foldwise.errors import Invalid
from foldwise.problem.target import Target, read_target
from foldwise.schemas.common import Task
from foldwise.schemas.datasets import Column
from foldwise.schemas.spec import JobSpec
from foldwise.tables.conform import conform
from foldwise.tables.names import listed, respellings
from foldwise.tables.table import Table

_FIELD = "holdout.dataset"


def with_test_rows(
    spec: JobSpec, table: Table, features: Sequence[Column], target: Target, test: Table
) -> tuple[pd.DataFrame, Target]:
    """The columns that the job uses, with the test table's rows at the end; and their target."""
    by_name = {column.name: column for column in table.columns}
    roles = filter(None, (spec.target, spec.groups, spec.order_by, spec.sample_weight))
    names = list(dict.fromkeys([*(column.name for column in features), *roles]))
    try:
        wanted = [by_name[name] for name in names]
        held = conform(test.frame, wanted, spec.target, stored=test.columns)
    except Invalid as error:
        raise Invalid(
            f"The test table does not match the training table. {error.detail} A hold-out needs "
            f"the features, and {spec.target!r} to score against.",
            _FIELD,
        ) from None
    held[spec.target] = _checked_target(held[spec.target], target)
    for role in ("groups", "order_by", "sample_weight"):
        if (name := getattr(spec, role)) and held[name][held[spec.target].notna()].hasnans:
            raise Invalid(f"The test table has gaps in {name!r}, its {role}. Fill them.", _FIELD)
    frame = pd.concat([table.frame[names], held], ignore_index=True)
    task: Task = "regression" if target.classes is None else "classification"
    return frame, read_target(by_name[spec.target], frame[spec.target], task)


def _checked_target(values: pd.Series, target: Target) -> pd.Series:
    if values.isna().all():
        raise Invalid(
            f"The test table has no values in {values.name!r}, so it cannot be scored. Leave "
            "holdout.dataset out, and send those rows to predict.",
            _FIELD,
        )
    if target.classes is None:
        return values
    if changes := respellings(values.unique(), target.classes):
        values = values.replace(changes)
    if new := sorted(set(values.dropna().tolist()) - set(target.classes)):
        raise Invalid(
            f"The test table's {values.name!r} holds {listed(new)}, and the training table has "
            f"only {listed(target.classes)}. Spell the classes alike, or remove those rows.",
            _FIELD,
        )
    return values
