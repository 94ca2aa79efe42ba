"""Every entry, by name."""

from typing import Any

from foldwise.catalogue.boosters import BOOSTERS
from foldwise.catalogue.entry import Entry
from foldwise.catalogue.models import MODELS
from foldwise.catalogue.transformers import TRANSFORMERS
from foldwise.errors import Invalid, did_you_mean

ENTRIES = {entry.name: entry for entry in (*MODELS, *BOOSTERS, *TRANSFORMERS)}


def find_entry(name: Any, field: str) -> Entry:
    """The entry of that name, if it can be built here."""
    entry = ENTRIES.get(name) if isinstance(name, str) else None
    if entry is None:
        hint = did_you_mean(str(name), ENTRIES)
        raise Invalid(f"{name!r:.80} is not in the catalogue (GET /estimators).{hint}", field)
    if not entry.installed:
        raise Invalid(
            f"{name} needs {entry.package}, which this server lacks. "
            f"Install the extra foldwise[{entry.package}], and the system's OpenMP if it has none.",
            field,
        )
    return entry
