"""The column plan: what `"preprocessing": "auto"` came to for one job."""

from typing import Annotated

from pydantic import BaseModel, Field

from foldwise.schemas.spec import Step


class Branch(BaseModel):
    """Some columns, and the steps that they pass through in order."""

    name: str
    columns: list[str]
    steps: list[Step]


class ColumnPlan(BaseModel):
    """A `ColumnTransformer` as JSON. The model gets the branches' outputs side by side."""

    branches: list[Branch]
    sparse: bool = Field(description="Whether the output is a sparse matrix.")
    max_width: int = Field(description="The most output columns in any fold, before tuning.")


StoredPlan = Annotated[
    ColumnPlan | None,
    Field(description='Null for `"preprocessing": "none"`, and for jobs stored by 0.1.0.'),
]
