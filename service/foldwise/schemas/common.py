"""Models that many requests and replies share: pages, warnings and errors."""

from collections.abc import Callable
from itertools import islice
from typing import Any, Generic, Literal, TypeVar

from pydantic import BaseModel, ConfigDict, Field, ValidationError, model_validator
from pydantic_core import InitErrorDetails, PydanticCustomError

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
    412: errors.PreconditionFailed,  # before the `Conflict` that it is a kind of
    409: errors.Conflict,
    413: errors.TooLarge,
    422: errors.Invalid,
    429: errors.Busy,
    503: errors.Unavailable,
    507: errors.StorageFull,
}
"""The error that each status stands for, to the server and to the client."""

UNKNOWN_FIELD = "unknown_field"
MOST_FAULTS = 2000
"""A body with more faults than this is refused without a list of them."""

_MOST_UNKNOWN = 20


def optional(description: str, **constraints: Any) -> Any:
    """A field that may be left out, and that a reply leaves out while it is None."""
    return Field(None, description=description, exclude_if=lambda it: it is None, **constraints)


class Input(BaseModel):
    """What a client sends. An unknown field is refused, with the nearest valid name."""

    model_config = ConfigDict(extra="forbid", allow_inf_nan=False)

    @model_validator(mode="wrap")
    @classmethod
    def _refuse_unknown_fields(cls, data: Any, validate: Callable[[Any], Any]) -> Any:
        known = cls.__pydantic_fields__
        if not isinstance(data, dict) or data.keys() <= known.keys():
            return validate(data)
        known = {field.alias or name: field for name, field in known.items()}
        if data.keys() <= known.keys():
            return validate(data)
        faults = []
        for name in islice((name for name in data if name not in known), _MOST_UNKNOWN):
            message = f"Unknown field {name[:100]!r}.{did_you_mean(name, known)}"
            faults.append(_fault(UNKNOWN_FIELD, message, (name,)))
        try:
            validate({name: data[name] for name in known if name in data})
        except ValidationError as error:
            if error.error_count() <= MOST_FAULTS:
                faults += [_fault(e["type"], e["msg"], e["loc"]) for e in error.errors()]
        raise ValidationError.from_exception_data(cls.__name__, faults)


def _fault(kind: Any, message: Any, location: tuple[int | str, ...]) -> InitErrorDetails:
    return {"type": PydanticCustomError(kind, message), "loc": location, "input": None}


class Fix(BaseModel):
    """A reading option that settles a warning, if the file is read again with it."""

    model_config = ConfigDict(frozen=True)

    option: str
    value: str | None = Field(description="Null where only the user can know it.")


class Notice(BaseModel):
    """A warning: something worth knowing that did not stop the work."""

    model_config = ConfigDict(frozen=True)

    code: str
    message: str
    fixes: tuple[Fix, ...] = Field(
        (), description="For a doubt about a file.", exclude_if=lambda fixes: not fixes
    )


class Page(BaseModel, Generic[Item]):
    """One slice of a list."""

    items: list[Item]
    total: int


class FieldError(BaseModel):
    """One way in which a request does not match its schema."""

    field: str | None = Field(description="The input at fault, as a dotted path.")
    detail: str


class ProblemDetails(BaseModel):
    """An error, as RFC 9457 describes."""

    type: str = Field("about:blank", description="`urn:foldwise:problem:` and the `code`.")
    code: str | None = Field(None, description="A stable name for this kind of error.")
    title: str
    status: int
    detail: str = Field(description="The cause and the fix.")
    field: str | None = Field(None, description="The input at fault, as a dotted path.")
    row: int | None = Field(None, description="The row of a bad value, counted from 1.")
    column: str | None = Field(None, description="The column of a bad value.")
    errors: list[FieldError] = Field([], description="In a 422, each input at fault.")


class Health(BaseModel):
    """The server can take jobs."""

    status: Literal["ok"] = "ok"
    version: str
    workers: int
    key_required: bool
    warnings: list[Notice]
