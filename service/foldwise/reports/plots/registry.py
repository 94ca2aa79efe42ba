"""Which plots there are, which suit a job, and drawing one by name.

A name is its kind, then any parameters, joined by hyphens: `heat_map-C-gamma`.
"""

from collections.abc import Callable, Iterable, Sequence
from typing import Literal, NamedTuple

import pandas as pd

from foldwise.diagnostics.dependence import Dependence
from foldwise.diagnostics.factors import Factor
from foldwise.errors import NotFound, did_you_mean
from foldwise.reports.plots.canvas import Format, render
from foldwise.reports.plots.job_data import JobData
from foldwise.schemas.jobs import Job
from foldwise.schemas.results import Importance, Plot
from foldwise.search.trials import Trial

Needs = Literal["trials", "predictions", "importances", "dependence"]
Painter = Callable[..., None]
Variants = Callable[[JobData], Iterable[Sequence[Factor]]]


class PlotKind(NamedTuple):
    """A kind of plot: the function that draws it, and the variants of it that suit a job."""

    paint: Painter
    title: str
    needs: Needs
    variants: Variants


class PlotVariant(NamedTuple):
    """One plot of one job."""

    kind: PlotKind
    job_data: JobData
    factors: Sequence[Factor]
    title: str


_KINDS: dict[str, PlotKind] = {}


def plot(title: str, variants: Variants, needs: Needs = "trials") -> Callable[[Painter], Painter]:
    """Register `painter(figure, job_data, *factors)` under its own name.

    The title may use `{metric}`, and `{0}` and `{1}` for the factors.
    """

    def register(paint: Painter) -> Painter:
        _KINDS[paint.__name__] = PlotKind(paint, title, needs, variants)
        return paint

    return register


def when(suits: Callable[[JobData], object]) -> Variants:
    """One plot, for the jobs that it suits."""
    return lambda job_data: [()] if suits(job_data) else []


def available(job: Job, trials: Sequence[Trial]) -> list[Plot]:
    """The plots that suit the job as it stands, those of its parameters first."""
    choices = sorted(_choices(JobData(job, trials)).items(), key=lambda item: not item[1].factors)
    return [Plot(name=name, title=choice.title) for name, choice in choices]


def needs(name: str) -> Needs:
    """What `draw` must be given for this plot. The trials are always needed."""
    kind = name.partition("-")[0]
    if kind not in _KINDS:
        raise NotFound(f"There is no plot {name!r}.{did_you_mean(kind, _KINDS)}")
    return _KINDS[kind].needs


def draw(
    name: str,
    format: Format,
    job: Job,
    trials: Sequence[Trial],
    predictions: pd.DataFrame | None = None,
    importances: Sequence[Importance] | None = None,
    dependence: Sequence[Dependence] = (),
) -> bytes:
    """The picture. `importances` are those of the columns."""
    choices = _choices(JobData(job, trials, predictions, importances, dependence))
    if name not in choices:
        raise NotFound(f"This job has no plot {name!r}.{did_you_mean(name, choices)}")
    kind, job_data, factors, title = choices[name]
    return render(lambda figure: kind.paint(figure, job_data, *factors), title, format)


def _choices(job_data: JobData) -> dict[str, PlotVariant]:
    choices = {}
    for name, kind in _KINDS.items():
        for factors in kind.variants(job_data):
            title = kind.title.format(*(f.key for f in factors), metric=job_data.metric_name)
            full_name = "-".join([name, *map(job_data.slug, factors)])
            if narrowed := job_data.narrowed_to(factors):
                choices[full_name] = PlotVariant(kind, *narrowed, title[0].upper() + title[1:])
    return choices
