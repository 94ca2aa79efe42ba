"""Specs that repeat an earlier job: one candidate of it, or all of it on new data."""

from foldwise.schemas.common import Params
from foldwise.schemas.jobs import Job
from foldwise.schemas.models import Model
from foldwise.schemas.monitoring import RetrainRequest
from foldwise.schemas.spec import FORMAT_0001, JobSpec, Search


def as_request(spec: JobSpec) -> Params:
    """What a spec says besides the defaults."""
    return spec.model_dump(mode="json", exclude_defaults=True)


def of_candidate(spec: JobSpec, params: Params) -> JobSpec:
    """The job whose grid is this one candidate."""
    grid = {key: [value] for key, value in params.items()}
    return spec.changed(
        param_grid=grid, search=Search(), select="best", nested_cv=None, time_limit=None
    )


def request_after(earlier: Job, spec: JobSpec) -> Params:
    """The request that stands for `spec`, which is an earlier job's resolved spec with changes."""
    changes = {name: value for name, value in spec if value != getattr(earlier.spec, name)}
    return as_request(_asked(earlier).changed(**changes))


def on_new_data(model: Model, asked: RetrainRequest) -> JobSpec:
    """A model's job as its user sent it, so that automatic choices are made afresh."""
    spec = _asked(model)
    if not asked.search:
        spec = of_candidate(spec, model.params)
    if any(key.startswith("preprocessing__") for key in model.params):
        spec = spec.changed(preprocessing_version=model.spec.preprocessing_version)
    if spec.estimator == "auto":
        spec = spec.changed(task=model.task)
    return spec.changed(
        dataset=asked.dataset,
        name=asked.name or model.spec.name,
        tags=model.spec.tags | asked.tags,
        # A threshold, a cost and a recall would all change their meaning with this class.
        positive_label=model.spec.positive_label,
    )


def with_candidate_in_grid(spec: JobSpec) -> JobSpec:
    """Lets `params` be a model's own, whose keys are a grid's: `model`, `pca__n_components`."""
    steps = {"model", "preprocessing", *(step.name for step in spec.steps)}
    swaps = "model" in spec.params  # then the bare keys belong to the estimator that it names
    moved = {k: [v] for k, v in spec.params.items() if swaps or k.partition("__")[0] in steps}
    if not moved or spec.param_grid == "auto":
        return spec

    def widened(grid: Params) -> Params:
        tuned = {key.removeprefix("model__") for key in grid}
        return {k: v for k, v in moved.items() if k.removeprefix("model__") not in tuned} | grid

    grids = spec.param_grid
    return spec.changed(
        params={key: value for key, value in spec.params.items() if key not in moved},
        param_grid=widened(grids) if isinstance(grids, dict) else list(map(widened, grids or [{}])),
    )


def _asked(stored: Job | Model) -> JobSpec:
    # Format 0001 kept no request, but no user chose the fields that it lacked.
    request = stored.request or stored.spec.model_dump(mode="json", exclude=set(FORMAT_0001))
    return JobSpec.model_validate(request)
