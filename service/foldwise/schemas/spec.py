"""What a client asks of a tuning job."""

from typing import Annotated, Any, Literal

from pydantic import AfterValidator, BaseModel, ConfigDict, Discriminator, Field, Tag

from foldwise.schemas.common import Input, Label, Params
from foldwise.schemas.scoring import Metric, Scoring, entries_of, name_of

LATEST_PREPROCESSING = 2
"""The `preprocessing_version` of a job that names none."""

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
]


class Splitter(BaseModel):
    """A scikit-learn splitter: its `kind`, and its own arguments such as `n_splits`."""

    model_config = ConfigDict(extra="allow")

    kind: CVKind


CV = Annotated[
    Annotated[int, Field(ge=2, strict=True), Tag("<folds>")] | Annotated[Splitter, Tag("<kind>")],
    Discriminator(lambda cv: "<kind>" if isinstance(cv, dict | Splitter) else "<folds>"),
]


def _settled_on_submit(description: str) -> Any:
    """A field that a request may leave out, and that every resolved spec spells out."""
    return Field(None, description=description, exclude_if=lambda value: value is None)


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

    size: int | float = Field(0.2, description="A share below 1, or a number of rows.")
    stratify: bool | None = Field(None, description="True by default for classifiers.")


class Search(Input):
    """How candidates are proposed."""

    kind: Literal["grid", "random", "halving", "bayes"] = "grid"
    n_iter: int | None = Field(None, ge=1, description="For `random` and `bayes`.")
    factor: int | float | None = Field(None, description="For `halving`.")


class JobSpec(Input):
    """A tuning job. In a reply, every default is filled in."""

    dataset: str = Field(description="A dataset's id.")
    target: str = Field(description="The column to predict.")
    estimator: str = Field(description="A class name from `GET /estimators`.")
    params: Params = Field({}, description="Fixed parameters of the estimator.")
    param_grid: Params | list[Params] | Literal["auto"] = Field(
        {}, description='As in `GridSearchCV`, or `"auto"` for the suggested grid.'
    )
    features: list[str] | None = Field(None, description="Columns to use.")
    exclude: list[str] = Field([], description="Columns to leave out.")
    preprocessing: PreprocessingChoice = "auto"
    preprocessing_version: int | None = Field(
        None,
        ge=1,
        le=LATEST_PREPROCESSING,
        description="Which rules choose the features and their steps. By default the latest.",
        exclude_if=lambda version: version is None,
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
    estimator_defaults: Literal["job", "library"] | None = _settled_on_submit(
        "By default (`job`), a tuned threshold follows the job's metric, `scale_pos_weight` "
        "follows `positive_label`, and LightGBM's `subsample` takes effect."
    )
    seed: int = Field(0, ge=0, lt=2**32)
    return_train_score: bool = False
    groups: str | None = Field(None, description="Rows that share this column stay together.")
    order_by: str | None = Field(None, description="Later rows in this order are never fitted on.")
    sample_weight: str | None = Field(None, description="A column of weights.")
    search: Search = Search()
    select: Literal["best", "one_standard_error"] = "best"
    nested_cv: CV | None = None
    refit_on: Literal["train", "all"] = "train"
    time_limit: float | None = Field(None, gt=0, description="Seconds for the search.")
    fit_time_limit: float | None = Field(None, gt=0, description="Seconds for one fit.")
    engine: Literal["shared", "sklearn"] = "shared"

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

    def estimator_of(self, candidate: Params) -> str:
        """The class that a candidate fits: the job's own, unless its `model` swaps that."""
        model = candidate.get("model", self.estimator)
        return str(model["estimator"] if isinstance(model, dict) else model)

    def changed(self, **changes: Any) -> "JobSpec":
        """A copy with other values for some fields."""
        return self.model_copy(update=changes)


# Storage format 0001 lacks these fields. Its jobs ran as if they had had these values.
_FORMAT_0001 = {"preprocessing_version": 1, "estimator_defaults": "library"}


def _as_stored(spec: JobSpec) -> JobSpec:
    lacking = {name: old for name, old in _FORMAT_0001.items() if getattr(spec, name) is None}
    return spec.changed(**lacking) if lacking else spec


StoredSpec = Annotated[JobSpec, AfterValidator(_as_stored)]
"""A job's resolved spec, in which a missing field means what it did when the job was stored."""
