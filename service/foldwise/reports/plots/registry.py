"""Which plots there are, which suit a job, and drawing one by name.

A name is its kind, then any parameters, joined by hyphens: `heat_map-C-gamma`.
"""

from collections.abc import Callable, Iterable, Sequence
from typing import TYPE_CHECKING, Literal, NamedTuple

import pandas as pd

from foldwise.diagnostics.factors import Factor
from foldwise.errors import NotFound, did_you_mean
from foldwise.reports.plots.canvas import Format, render
from foldwise.reports.plots.subject import Subject
from foldwise.schemas.jobs import Job
from foldwise.schemas.results import Importance, Plot
from foldwise.search.trials import Trial

if TYPE_CHECKING:
    from matplotlib.figure import Figure

Needs = Literal["trials", "predictions", "importances"]
Painter = Callable[..., None]
Variants = Callable[[Subject], Iterable[Sequence[Factor]]]


class Kind(NamedTuple):
    """A painter, and the parameters it can be given for a job: no variants, no plot."""

    paint: Painter
    title: str
    needs: Needs
    variants: Variants


class Choice(NamedTuple):
    """One plot of one job."""

    kind: Kind
    subject: Subject
    factors: Sequence[Factor]
    title: str


_KINDS: dict[str, Kind] = {}


def plot(title: str, variants: Variants, needs: Needs = "trials") -> Callable[[Painter], Painter]:
    """Register `painter(figure, subject, *factors)` under its own name.

    The title may use `{metric}`, and `{0}` and `{1}` for the factors.
    """

    def register(paint: Painter) -> Painter:
        _KINDS[paint.__name__] = Kind(paint, title, needs, variants)
        return paint

    return register


def when(suits: Callable[[Subject], object]) -> Variants:
    """One plot, for the jobs that it suits."""
    return lambda subject: [()] if suits(subject) else []


def available(job: Job, trials: Sequence[Trial]) -> list[Plot]:
    """The plots that suit the job as it stands, those of its parameters first."""
    choices = sorted(_choices(Subject(job, trials)).items(), key=lambda item: not item[1].factors)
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
) -> bytes:
    """The picture. `importances` are those of the columns."""
    choices = _choices(Subject(job, trials, predictions, importances))
    if name not in choices:
        raise NotFound(f"This job has no plot {name!r}.{did_you_mean(name, choices)}")
    kind, subject, factors, title = choices[name]

    def paint(figure: "Figure") -> None:
        kind.paint(figure, subject, *factors)

    return render(paint, title, format)


def _choices(subject: Subject) -> dict[str, Choice]:
    choices = {}
    for name, kind in _KINDS.items():
        for factors in kind.variants(subject):
            title = kind.title.format(*(f.key for f in factors), metric=subject.metric_name)
            full_name = "-".join([name, *map(subject.slug, factors)])
            if narrowed := subject.about(factors):
                choices[full_name] = Choice(kind, *narrowed, title[0].upper() + title[1:])
    return choices
