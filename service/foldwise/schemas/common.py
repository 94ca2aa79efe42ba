"""Models that many requests and replies share: pages, warnings and errors."""

from typing import Any, Generic, Literal, TypeVar

from pydantic import BaseModel, ConfigDict, Field, model_validator

from foldwise import errors
from foldwise.errors import did_you_mean

Item = TypeVar("Item")
Label = bool | int | float | str
Params = dict[str, Any]
Task = Literal["classification", "regression"]

ERRORS: dict[int, type[errors.FoldwiseError]] = {
    401: errors.Unauthorized,
    403: errors.Forbidden,
    404: errors.NotFound,
    409: errors.Conflict,
    413: errors.TooLarge,
    422: errors.Invalid,
    429: errors.Busy,
    503: errors.Unavailable,
    507: errors.StorageFull,
}
"""The error that each status stands for, to the server and to the client."""


class Input(BaseModel):
    """What a client sends. An unknown field is refused, with the nearest valid name."""

    model_config = ConfigDict(extra="forbid", allow_inf_nan=False)

    @model_validator(mode="before")
    @classmethod
    def _refuse_unknown_fields(cls, data: Any) -> Any:
        for name in data if isinstance(data, dict) else ():
            if name not in cls.model_fields:
                raise ValueError(f"Unknown field {name!r}.{did_you_mean(name, cls.model_fields)}")
        return data


class Notice(BaseModel):
    """A warning: something worth knowing that did not stop the work."""

    model_config = ConfigDict(frozen=True)

    code: str
    message: str


class Page(BaseModel, Generic[Item]):
    """One slice of a list."""

    items: list[Item]
    total: int


class ProblemDetails(BaseModel):
    """An error, as RFC 9457 describes."""

    type: str = "about:blank"
    title: str
    status: int
    detail: str = Field(description="The cause and the fix.")
    field: str | None = Field(None, description="The input at fault, as a dotted path.")


class Health(BaseModel):
    """The server can take jobs."""

    status: Literal["ok"] = "ok"
    version: str
    workers: int
    key_required: bool
    warnings: list[Notice]
