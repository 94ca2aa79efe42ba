"""What a client asks of a tuning job."""

from typing import Annotated, Any, Literal

from pydantic import (
    AfterValidator,
    BaseModel,
    ConfigDict,
    Discriminator,
    Field,
    PlainSerializer,
    Tag,
    model_validator,
)

from foldwise.interrupts import checkpoint
from foldwise.schemas.common import Input, Label, Params, Task, optional
from foldwise.schemas.names import Line, Tags
from foldwise.schemas.scoring import Metric, Scoring, entries_of, name_of

LATEST_PREPROCESSING = 2
"""The `preprocessing_version` of a job that names none."""

Family = Literal["linear", "boosting", "forest", "neural_network", "svm", "neighbours"]
"""The kinds of model among which `"estimator": "auto"` chooses."""

CVKind = Literal[
    "kfold",
    "stratified_kfold",
    "repeated_kfold",
    "repeated_stratified_kfold",
    "leave_one_out",
    "shuffle_split",
    "stratified_shuffle_split",
    "group_kfold",
    "stratified_group_kfold",
    "leave_one_group_out",
    "time_series",
    "predefined",
]


class Splitter(BaseModel):
    """A scikit-learn splitter: its `kind`, and its own arguments such as `n_splits`.

    `predefined` takes the `column` of folds, and under `test` which of its values to test on.
    """

    model_config = ConfigDict(extra="allow")

    kind: CVKind

    @model_validator(mode="after")
    def _check_predefined(self) -> "Splitter":
        given = {"test": None} | (self.model_extra or {})
        if self.kind == "predefined" and not (
            given.keys() == {"column", "test"}
            and isinstance(given["column"], str)
            and (given["test"] is None or (isinstance(given["test"], list) and given["test"]))
        ):
            raise ValueError(
                'predefined takes the "column" that holds the folds and, to test on only some of '
                'them, a list such as "test": ["valid"].'
            )
        return self


CV = Annotated[
    Annotated[int, Field(ge=2, strict=True), Tag("<folds>")] | Annotated[Splitter, Tag("<kind>")],
    Discriminator(lambda cv: "<kind>" if isinstance(cv, dict | Splitter) else "<folds>"),
]


class Step(Input):
    """A named transformer: in `steps`, before the estimator, or in a branch of a column plan."""

    name: str
    estimator: str
    params: Params = Field({}, description="Its fixed parameters.")


class ColumnBranch(Input):
    """Some columns, and the steps that they pass through in order."""

    name: str = Field(description="Grid keys are `preprocessing__NAME__STEP__PARAM`.")
    columns: list[str] = Field(min_length=1)
    steps: list[Step] = Field(
        [], max_length=50, description="With none, the columns pass through as they are."
    )


class Preprocessing(Input):
    """Preprocessing by column, as in scikit-learn's `ColumnTransformer`."""

    branches: list[ColumnBranch] = Field([], max_length=200)
    remainder: Literal["auto", "drop", "passthrough"] = Field(
        "auto", description="What becomes of the features that no branch names."
    )
    sparse_threshold: float = Field(
        0.3, ge=0, le=1, description="Sparse branches give a sparse output below this density."
    )


PreprocessingChoice = Annotated[
    Annotated[Literal["auto", "none"], Tag("<name>")] | Annotated[Preprocessing, Tag("<object>")],
    Discriminator(lambda given: "<name>" if isinstance(given, str) else "<object>"),
]


class Holdout(Input):
    """Rows that the search never sees."""

    size: int | float | None = Field(0.2, description="A share below 1, or a number of rows.")
    stratify: bool | None = Field(None, description="True by default for classifiers.")
    dataset: str | None = optional("In place of `size`, the id of a separate test table.")

    @model_validator(mode="after")
    def _drawn_or_given(self) -> "Holdout":
        if self.dataset is not None and "size" not in self.model_fields_set:
            self.size = None
        if (self.size is None) == (self.dataset is None) or (self.dataset and self.stratify):
            raise ValueError("Give either a size to draw, or a dataset to hold out whole.")
        return self


class Search(Input):
    """How candidates are proposed."""

    kind: Literal["grid", "random", "halving", "bayes", "race"] = "grid"
    n_iter: int | None = Field(None, ge=1, description="For `random`, `bayes` and `race`.")
    factor: int | float | None = Field(None, description="For `halving`.")


def _unchanged(grid: Params) -> Any:
    return grid


def _after_checkpoint(grid: Params) -> Params:
    checkpoint()
    return grid


# pydantic holds the interpreter for a whole list, unless it has Python to call for each item.
_OneOfManyGrids = Annotated[Params, AfterValidator(_after_checkpoint), PlainSerializer(_unchanged)]


class JobSpec(Input):
    """A tuning job. In a reply, every default is filled in."""

    dataset: str = Field(description="A dataset's id.")
    target: str = Field(description="The column to predict.")
    estimator: str = Field(
        "auto",
        description="A class name from `GET /estimators`, or `auto` for the best model that can be "
        "found within `time_limit`.",
    )
    task: Task | None = optional("For `auto`. By default it follows from the target.")
    families: list[Family] | None = optional("For `auto`. By default all are tried.")
    ensemble: bool | None = optional("For `auto`. False asks for one model, not a blend.")
    params: Params = Field(
        {}, description="Fixed parameters of the estimator, or a model's `params`."
    )
    param_grid: Params | list[_OneOfManyGrids] | Literal["auto"] = Field(
        {}, description='As in `GridSearchCV`, or `"auto"` for the suggested grid.'
    )
    features: list[str] | None = Field(None, description="Columns to use.")
    exclude: list[str] = Field([], description="Columns to leave out.")
    preprocessing: PreprocessingChoice = "auto"
    preprocessing_version: int | None = optional(
        "Which rules choose the features and their steps. By default the latest.",
        ge=1,
        le=LATEST_PREPROCESSING,
    )
    steps: list[Step] = Field([], max_length=50)
    cv: CV = 5
    holdout: Holdout | None = Holdout()
    scoring: Scoring | None = Field(
        None,
        description="A scorer name or a metric with arguments, or a list of those whose first "
        "entry picks the winner.",
    )
    positive_label: Label | None = Field(None, description="The class that `f1` and its like mean.")
    threshold: float | None = optional(
        "Predict `positive_label` from this probability up, in scores and the model.", ge=0, le=1
    )
    estimator_defaults: Literal["job", "library"] | None = optional(
        "By default (`job`), a tuned threshold follows the job's metric, `scale_pos_weight` "
        "follows `positive_label`, and LightGBM's `subsample` takes effect."
    )
    seed: int = Field(0, ge=0, lt=2**32)
    return_train_score: bool = False
    groups: str | None = Field(None, description="Rows that share this column stay together.")
    order_by: str | None = Field(None, description="Later rows in this order are never fitted on.")
    duplicates: Literal["auto", "together", "apart"] = Field(
        "auto",
        description="Whether identical rows stay on one side of every split. With `auto` they do "
        "if rows repeat more than chance explains. `apart` is scikit-learn's way.",
        exclude_if=lambda choice: choice == "auto",
    )
    tied_times: Literal["together", "apart"] | None = optional(
        "By default (`together`), no cut falls among rows with the same `order_by`."
    )
    inner_folds: Literal["follow", "plain"] | None = optional(
        "By default (`follow`), the folds inside target encoding, calibration, stacking and "
        "threshold tuning follow the job's groups, copies or time."
    )
    sample_weight: str | None = Field(None, description="A column of weights.")
    search: Search = Search()
    select: Literal["best", "one_standard_error"] = "best"
    nested_cv: CV | None = None
    refit_on: Literal["train", "all"] | None = optional(
        "The rows that the served model is fitted on. By default `all` in time order, else `train`."
    )
    time_limit: float | None = Field(
        None,
        gt=0,
        description="Seconds for the search. For `auto`, the whole budget with the refit; 60 by "
        "default.",
    )
    fit_time_limit: float | None = Field(None, gt=0, description="Seconds for one fit.")
    engine: Literal["shared", "sklearn"] = "shared"
    name: Line | None = optional("To find the job and its model by.")
    tags: Tags = Field({}, description="Likewise.", exclude_if=lambda tags: not tags)

    @property
    def is_automatic(self) -> bool:
        """Whether the job chooses its own candidates. `auto` with a grid of `model` does not."""
        return self.estimator == "auto" and self.param_grid in ({}, "auto")

    @property
    def metrics(self) -> list[str]:
        """The metrics' names; the first picks the winner."""
        return [name_of(entry) for entry in self.scoring_entries]

    @property
    def scoring_entries(self) -> list[str | Metric]:
        """`scoring` as a list."""
        return entries_of(self.scoring)

    @property
    def branches(self) -> list[ColumnBranch]:
        """The branches that the job spells out."""
        return [] if isinstance(self.preprocessing, str) else self.preprocessing.branches

    @property
    def remainder(self) -> str:
        """What becomes of the features that are in none of the `branches`."""
        if isinstance(self.preprocessing, str):
            return "auto" if self.preprocessing == "auto" else "passthrough"
        return self.preprocessing.remainder

    @property
    def fold_column(self) -> str | None:
        """The column that a `predefined` splitter reads."""
        is_predefined = isinstance(self.cv, Splitter) and self.cv.kind == "predefined"
        return getattr(self.cv, "column", None) if is_predefined else None

    def estimator_of(self, candidate: Params) -> str:
        """The class that a candidate fits: the job's own, unless its `model` swaps that."""
        model = candidate.get("model", self.estimator)
        return str(model["estimator"] if isinstance(model, dict) else model)

    def changed(self, **changes: Any) -> "JobSpec":
        """A copy with other values for some fields."""
        return self.model_copy(update=changes)


# Storage format 0001 lacks these fields. Its jobs ran as if they had had these values.
FORMAT_0001 = {
    "preprocessing_version": 1,
    "estimator_defaults": "library",
    "duplicates": "apart",
    "tied_times": "apart",
    "inner_folds": "plain",
}


def _as_stored(spec: JobSpec) -> JobSpec:
    lacking = {
        name: old for name, old in FORMAT_0001.items() if getattr(spec, name) in (None, "auto")
    }
    return spec.changed(**lacking) if lacking else spec


StoredSpec = Annotated[JobSpec, AfterValidator(_as_stored)]
"""A job's resolved spec, in which a missing field means what it did when the job was stored."""
