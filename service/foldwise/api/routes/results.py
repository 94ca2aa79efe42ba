"""What a job found."""

from typing import Annotated, Literal

from fastapi import Depends, Query, Response
from fastapi.responses import PlainTextResponse

from foldwise.api import estimates
from foldwise.api.routes.jobs import FoundJob
from foldwise.api.routing import Limit, Offset, also, attachment, make_router
from foldwise.api.services import ServicesDep
from foldwise.diagnostics.importance import caveats, parameter_importance
from foldwise.diagnostics.thresholds import Costs, check_two_classes, thresholds
from foldwise.errors import Invalid, NotFound, did_you_mean
from foldwise.reports import plots
from foldwise.reports.csv import frame_csv, results_csv
from foldwise.reports.script import script
from foldwise.schemas.common import Page
from foldwise.schemas.jobs import Job
from foldwise.schemas.results import Importances, Plot, Prediction, Results
from foldwise.schemas.thresholds import Thresholds
from foldwise.search import results
from foldwise.tables.rows import to_rows

router = make_router("results", "/jobs/{id}")

Format = Annotated[Literal["json", "csv"], Query(description="`csv` gives every item at once.")]

Cost = Annotated[float | None, Query(ge=0, le=1e15, description="What one such mistake costs.")]

_PICTURES = {"svg": "image/svg+xml", "png": "image/png"}


def _succeeded(services: ServicesDep, id: str) -> Job:
    return services.jobs.succeeded(id)


SucceededJob = Annotated[Job, Depends(_succeeded)]


@router.get(
    "/results",
    summary="List the candidates and their scores, also while the job runs",
    response_model=Results,
    responses=also("text/csv"),
)
async def list_results(
    services: ServicesDep,
    job: FoundJob,
    sort: results.Sort = "index",
    format: Format = "json",
    limit: Limit = 1000,
    offset: Offset = 0,
) -> Results | Response:
    """The CSV is `cv_results_`, under scikit-learn's column names."""

    def report() -> Results | Response:
        trials = services.jobs.trials(job)
        if format == "csv":
            return attachment(results_csv(trials, job), "text/csv", f"{job.id}-results.csv")
        return results.page(trials, job, sort, offset, limit)

    return await services.reading(report, memory=estimates.of_results(job))


@router.get(
    "/predictions",
    summary="List the winner's out-of-fold and hold-out predictions",
    response_model=Page[Prediction],
    responses=also("text/csv"),
)
async def list_predictions(
    services: ServicesDep,
    job: SucceededJob,
    probabilities: Annotated[bool, Query(description="Add each class's probability.")] = False,
    format: Format = "json",
    limit: Limit = 1000,
    offset: Offset = 0,
) -> Page[Prediction] | Response:
    """The first call fits the winner on each split, so it takes about as long as that does."""
    read = services.artifacts.probabilities if probabilities else services.artifacts.predictions
    frame = await services.on_pool(read, job, memory=estimates.of_job(job))
    shares = [name for name in frame if probabilities and name.startswith("probability_")]
    frame = frame[[*(name for name in Prediction.model_fields if name in frame), *shares]]
    if format == "csv":
        text = await services.reading(frame_csv, frame)
        return attachment(text, "text/csv", f"{job.id}-predictions.csv")
    items = [
        Prediction(**row, probabilities=[row[name] for name in shares] or None)
        for row in to_rows(frame.iloc[offset : offset + limit])
    ]
    return Page(items=items, total=len(frame))


@router.get("/thresholds", summary="Choose the cut-off between two classes, by cost or metric")
async def list_thresholds(
    services: ServicesDep,
    job: SucceededJob,
    false_positive: Cost = None,
    false_negative: Cost = None,
    scoring: Annotated[
        str | None,
        Query(description="A scorer name or one of the job's metrics. By default cost, or F1."),
    ] = None,
) -> Thresholds:
    """Send `best.threshold` to `POST /jobs/{id}/models` for a model that uses it."""
    check_two_classes(job)
    costs, memory = None, estimates.of_job(job)
    if false_positive is not None and false_negative is not None:
        costs = Costs(false_positive, false_negative)
    elif false_positive is not None or false_negative is not None:
        lacking = "false_positive" if false_positive is None else "false_negative"
        raise Invalid(f"Costs need both kinds of mistake. Give {lacking} too.", lacking)
    frame = await services.on_pool(services.artifacts.probabilities, job, memory=memory)
    return await services.reading(thresholds, job, frame, costs, scoring, memory=memory)


@router.get("/importances", summary="See which parameters and columns mattered")
async def get_importances(services: ServicesDep, job: SucceededJob) -> Importances:
    parameters = await services.reading(
        lambda: parameter_importance(services.jobs.trials(job)), memory=estimates.of_results(job)
    )
    if reasons := caveats(job):
        return Importances(parameters=parameters, columns=[], warnings=reasons)
    columns = await services.on_pool(
        services.artifacts.column_importances, job, memory=estimates.of_job(job)
    )
    return Importances(parameters=parameters, columns=columns)


@router.get("/plots", summary="List the plots that suit a job")
async def list_plots(services: ServicesDep, job: FoundJob) -> Page[Plot]:
    suitable = await services.reading(
        lambda: plots.available(job, services.jobs.trials(job)), memory=estimates.of_results(job)
    )
    return Page(items=suitable, total=len(suitable))


@router.get(
    "/plots/{name}.{format}",
    summary="Draw a plot",
    response_class=Response,
    responses=also(*_PICTURES.values()),
)
async def get_plot(
    services: ServicesDep, job: FoundJob, name: str, format: Literal["svg", "png"]
) -> Response:
    def draw() -> bytes:
        trials = services.jobs.trials(job)
        names = [plot.name for plot in plots.available(job, trials)]
        if name not in names:
            raise NotFound(f"This job has no plot {name[:100]!r}.{did_you_mean(name, names)}")
        return services.artifacts.plot(job, trials, name, format)

    policy = {
        "Content-Security-Policy": "default-src 'none'; style-src 'unsafe-inline'; img-src data:"
    }
    picture = await services.on_pool(draw, memory=estimates.of_job(job))
    return Response(picture, headers=policy, media_type=_PICTURES[format])


@router.get(
    "/script",
    summary="Get a plain scikit-learn script that repeats the job",
    response_class=PlainTextResponse,
)
async def get_script(services: ServicesDep, job: FoundJob) -> Response:
    def write() -> str:
        problem = services.artifacts.problem(job)
        dataset, trials = services.datasets.get(job.spec.dataset), services.jobs.trials(job)
        return script(
            problem, dataset, trials, job.best_params or (job.leader.params if job.leader else None)
        )

    return PlainTextResponse(await services.reading(write, memory=estimates.of_job(job)))
