"""Whether the callers of one model could use another in its place."""

from foldwise.errors import Conflict
from foldwise.schemas.datasets import Column
from foldwise.schemas.models import Model
from foldwise.tables.names import NameIndex, listed, shown


def check_replacement(old: Model, new: Model) -> None:
    """Raise `Conflict` if `new` cannot take the input of `old`, or gives other labels."""
    if reasons := [*_input_changes(old, new), *_output_changes(old, new)]:
        raise Conflict(
            f"Callers of {old.id} could not use {new.id}: {'; '.join(reasons[:5])}. Use another "
            'alias, or send "force": true once they are ready.',
            "model_id",
            code="incompatible_model",
        )


def _input_changes(old: Model, new: Model) -> list[str]:
    sent = {column.name: column for column in old.columns}
    index = NameIndex(sent)
    found = {column.name: index.candidates(column.name) for column in new.columns}
    if lacking := [name for name, matches in found.items() if len(matches) != 1]:
        return [f"it needs {listed(lacking)}, which they do not send"]
    suppliers = [matches[0] for matches in found.values()]
    changes = [
        f"it takes {shown(column.name)} as {_kind(column)}, not as {_kind(sent[name])}"
        for column, name in zip(new.columns, suppliers, strict=True)
        if _kind(column) != _kind(sent[name])
    ]
    if len(suppliers) == len(sent) and suppliers != list(sent):
        changes.append("its columns are in another order, so rows sent as lists would be misread")
    return changes


def _kind(column: Column) -> str:
    return {"category": "text", "datetime": "a date"}.get(column.type, column.type)


def _output_changes(old: Model, new: Model) -> list[str]:
    # By their spelling, since True equals 1 in Python and not in JSON.
    if repr(old.classes) == repr(new.classes):
        return []
    before, after = (listed(each.classes) if each.classes else "numbers" for each in (old, new))
    return [f"it predicts {after}, not {before}"]
