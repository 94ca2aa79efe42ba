"""The column plan: what `preprocessing` came to for one job."""

from typing import Annotated

from pydantic import BaseModel, Field

from foldwise.schemas.spec import Step


class Branch(BaseModel):
    """Some columns, and the steps that they pass through in order."""

    name: str
    columns: list[str]
    steps: list[Step] = Field(description="With none, the columns pass through as they are.")
    automatic: bool = Field(True, description="False for a branch that the job spelt out.")


class ColumnPlan(BaseModel):
    """A `ColumnTransformer` as JSON. The model gets the branches' outputs side by side."""

    branches: list[Branch]
    sparse_threshold: float = Field(
        description="Sparse branches give a sparse output if its density is below this."
    )
    max_width: int = Field(
        description="The most columns that the automatic branches give in any fold, before tuning."
    )
    native_categories: list[str] = Field(
        [], description="The columns that the estimator is told to treat as categories."
    )
    by_estimator: dict[str, "ColumnPlan"] = Field(
        {}, description="The plans of any estimators that the grid swaps in and that need another."
    )


StoredPlan = Annotated[
    ColumnPlan | None,
    Field(description="Null where nothing is done to the columns, and for jobs stored by 0.1.0."),
]
