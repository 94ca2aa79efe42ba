"""The catalogue, as clients see it."""

from typing import Any, Literal

from pydantic import BaseModel, Field

from foldwise.schemas.common import Params

Kind = Literal["classifier", "regressor", "transformer"]


class Parameter(BaseModel):
    """Something that `params` or a grid can set."""

    name: str
    default: Any
    allowed: str = Field(description="The values that it takes, in words.")
    choices: list[Any] = Field(description="Those of them that can be listed.")


class Estimator(BaseModel):
    """A class that a job can name."""

    name: str
    kind: Kind
    summary: str
    parameters: list[Parameter]
    suggested_grid: Params = Field(description='`"param_grid": "auto"` fits this to the data.')
