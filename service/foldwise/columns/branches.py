"""Makes the branches that a job spells out into branches of a column plan."""

from collections.abc import Mapping, Sequence

from foldwise.catalogue.registry import ENTRIES, find_entry
from foldwise.columns.steps.dates import DATE_PARTS, USUAL_DATE_PARTS
from foldwise.errors import Invalid
from foldwise.schemas.column_plan import Branch
from foldwise.schemas.datasets import Column
from foldwise.schemas.spec import ColumnBranch, Step

# A grid key could not tell these from the parameters of `ColumnTransformer` and `Pipeline`.
_NOT_FOR_BRANCHES = (
    *("transformers", "remainder", "sparse_threshold", "n_jobs", "transformer_weights"),
    *("verbose", "verbose_feature_names_out"),
)
_NOT_FOR_STEPS = ("steps", "memory", "verbose", "transform_input", "model")


def given_branches(branches: Sequence[ColumnBranch], features: Sequence[Column]) -> list[Branch]:
    """The branches in their order, with the steps added that let their columns in."""
    _check_names([branch.name for branch in branches], _NOT_FOR_BRANCHES, "preprocessing.branches")
    types = {column.name: column for column in features}
    planned = []
    for at, branch in enumerate(branches):
        field = f"preprocessing.branches.{at}.steps"
        _check_names([step.name for step in branch.steps], _NOT_FOR_STEPS, field)
        steps = [_resolved(step, f"{field}.{i}") for i, step in enumerate(branch.steps)]
        steps = _adapted(steps, branch.columns, types)
        planned.append(
            Branch(name=branch.name, columns=branch.columns, steps=steps, automatic=False)
        )
    return planned


def passthrough(columns: Sequence[Column]) -> Branch:
    """`"remainder": "passthrough"`, which `ColumnTransformer` puts last, in the table's order."""
    types = {column.name: column for column in columns}
    steps = _adapted([], list(types), types)
    return Branch(name="passthrough", columns=list(types), steps=steps, automatic=False)


def unused_name(name: str, taken: Sequence[str]) -> str:
    """The name, with a number if it is taken."""
    names = (name, *(f"{name}_{n}" for n in range(2, len(taken) + 2)))
    return next(each for each in names if each not in taken)


def _resolved(step: Step, field: str) -> Step:
    if step.estimator != "DateParts":
        find_entry(step.estimator, f"{field}.estimator")
        return step
    parts = step.params.get("parts", list(USUAL_DATE_PARTS))
    known = isinstance(parts, list) and all(type(p) is str and p in DATE_PARTS for p in parts)
    if step.params.keys() - {"parts"} or not known or not 0 < len(parts) == len(set(parts)):
        listed = ", ".join(DATE_PARTS)
        raise Invalid(f"DateParts takes parts, a list of some of: {listed}.", f"{field}.params")
    return step.model_copy(update={"params": {"parts": parts}})


def _adapted(steps: list[Step], names: list[str], types: Mapping[str, Column]) -> list[Step]:
    """Imputers refuse booleans, and a vectorizer takes a list of texts rather than a table."""
    taken = [step.name for step in steps]
    columns = [types[name] for name in names]
    booleans = [column for column in columns if column.type == "boolean"]
    cast = Step(name=unused_name("cast", taken), estimator="ToFloat")
    adapted = []
    if booleans and all(column.type in ("boolean", "number") for column in columns):
        adapted.append(cast)
    elif with_gaps := [column.name for column in booleans if column.missing]:
        adapted.append(cast.model_copy(update={"params": {"columns": with_gaps}}))
    vectorizers = [s for s in steps if s.estimator in ENTRIES and ENTRIES[s.estimator].takes_text]
    for step in steps:
        if step in vectorizers[:1]:
            adapted.append(Step(name=unused_name("flatten", taken), estimator="Flatten"))
        adapted.append(step)
    return adapted


def _check_names(names: list[str], reserved: Sequence[str], field: str) -> None:
    for at, name in enumerate(names):
        if not 0 < len(name) <= 200 or "__" in f"_{name}_":
            raise Invalid(
                f"{name!r:.80} cannot be a name, because grid keys join names with '__'. Use 1 to "
                "200 characters, with no underscore at either end or beside another.",
                f"{field}.{at}.name",
            )
        if name in reserved or name in names[:at]:
            raise Invalid(f"The name {name!r} is taken. Choose another.", f"{field}.{at}.name")
