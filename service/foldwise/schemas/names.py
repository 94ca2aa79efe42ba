"""The names and tags by which people find their jobs and models again."""

import re
from typing import Annotated, NamedTuple

from pydantic import AfterValidator, Field

_TAG_KEY = re.compile(r"\w[\w ./-]{0,99}")
_CONTROL = re.compile(r"[\x00-\x1f\ud800-\udfff]")


def _one_line(text: str) -> str:
    if _CONTROL.search(text):
        raise ValueError("Write it on one line, with no control characters.")
    return text


def _tag_key(key: str) -> str:
    if not _TAG_KEY.fullmatch(key):
        raise ValueError(
            "A tag's key is up to 100 letters, digits, spaces, dots, slashes, dashes and "
            "underscores. Start it with a letter or a digit."
        )
    return key


def _tag_filter(text: str) -> str:
    _tag_key(text.partition(":")[0])
    return _one_line(text)


Line = Annotated[str, Field(max_length=500), AfterValidator(_one_line)]
Tags = Annotated[dict[Annotated[str, AfterValidator(_tag_key)], Line], Field(max_length=100)]
TagFilter = Annotated[str, AfterValidator(_tag_filter)]


class ListFilters(NamedTuple):
    """What a listed job or model must have. A tag is `KEY:VALUE`, or `KEY` for any value."""

    name: str | None
    target: str | None
    tag: list[str]
