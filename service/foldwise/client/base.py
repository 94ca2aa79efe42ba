"""What the client's methods share: the connection, URLs, and parsing replies."""

import os
from collections.abc import Mapping, Sequence
from typing import Any, Self, TypeAlias, TypeVar
from urllib.parse import quote

import httpx2
from pydantic import BaseModel, ValidationError

from foldwise.client.bodies import Table, dataset_id
from foldwise.client.connection import Connection
from foldwise.errors import Invalid, Unavailable
from foldwise.schemas.datasets import Dataset

Shape = TypeVar("Shape", bound=BaseModel)
Data: TypeAlias = "Table | Dataset"
"""A DataFrame, a path, a dataset or its id."""
Rows: TypeAlias = "Data | Sequence[Mapping[str, Any]] | Sequence[Sequence[Any]]"
Options = Mapping[str, Any] | None
Tags = Mapping[str, str | None] | None
"""The tags to look for. None stands for any value."""


class BaseClient:
    """Holds the connection to a server. `Client` documents the parameters."""

    def __init__(
        self,
        url: str | None = None,
        api_key: str | None = None,
        retry_seconds: float = 120,
        transport: httpx2.BaseTransport | None = None,
    ) -> None:
        url = url or os.environ.get("FOLDWISE_URL") or "http://127.0.0.1:8000"
        api_key = api_key or os.environ.get("FOLDWISE_API_KEY")
        self._connection = Connection(url, api_key, retry_seconds, transport)
        self._request = self._connection.request

    def __enter__(self) -> Self:
        return self

    def __exit__(self, *_: object) -> None:
        self.close()

    def close(self) -> None:
        """Close the connection. Jobs keep running on the server."""
        self._connection.close()

    def _get(self, shape: type[Shape], path: str, **params: Any) -> Shape:
        return parse_reply(shape, self._request("GET", path, params))


def stored_id(data: Any, read: Options) -> str | None:
    """The id of the dataset that `data` names, if any. Reading options cannot apply to one."""
    if (stored := dataset_id(data)) and read:
        raise Invalid(
            f"{stored} is not a file here, so {next(iter(read))} cannot apply. "
            "To read a dataset another way, use `reread`, or `foldwise datasets reread`."
        )
    return stored


def url_path(noun: str, name: str, *rest: str) -> str:
    """A resource's path, in which `name` stays one segment whatever it holds."""
    if not isinstance(name, str) or not name.isprintable() or "/" in name or not name.strip("."):
        raise Invalid(f"{name!r:.100} is not an id or a name in {noun}.")
    return "/".join(["", noun, quote(name, safe=""), *rest])


def list_filters(name: str | None, target: str | None, tags: Tags) -> dict[str, Any]:
    """The query that finds jobs or models."""
    listed = [key if value is None else f"{key}:{value}" for key, value in (tags or {}).items()]
    return {"name": name, "target": target, "tag": listed}


def parse_reply(shape: type[Shape], reply: httpx2.Response) -> Shape:
    """The JSON of a reply as a pydantic model."""
    try:
        return shape.model_validate_json(reply.content)
    except ValidationError:
        raise Unavailable(
            f"The reply from {reply.url.path} is not what this release of Foldwise sends. "
            "Check the server's address and version."
        ) from None
