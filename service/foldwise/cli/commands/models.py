"""`foldwise models`: list, show, download and delete models."""

from argparse import Namespace
from typing import Any

from foldwise.cli import terminal
from foldwise.cli.connect import connect, filters_of, new_file
from foldwise.cli.outcome import score
from foldwise.cli.text import settings_text, shown
from foldwise.diagnostics.formatting import metric_label, metric_name
from foldwise.schemas.models import Model

_HEADER = ("id", "created", "estimator", "target", "metric", "cv", "hold-out", "name")


def index(args: Namespace) -> None:
    with connect(args) as client:
        page = client.models(args.limit, args.offset, **filters_of(args))
    terminal.listing(page, args.json, "models", _HEADER, map(_row, page.items))


def show(args: Namespace) -> None:
    with connect(args) as client:
        model = client.model(args.model)
    if args.json:
        terminal.as_json(model)
        return
    terminal.warn(model.warnings)
    inputs = [
        (column.name, column.type, model.example.get(column.name)) for column in model.columns
    ]
    terminal.table(("input", "type", "example"), inputs)
    terminal.line()
    terminal.fields(_facts(model))


def download(args: Namespace) -> None:
    path = new_file(args.file)
    with connect(args) as client:
        path.write_bytes(client.download(args.model))
    terminal.remark(f"Saved {path}. Open it with joblib.load.")


def script(args: Namespace) -> None:
    with connect(args) as client:
        terminal.script(client.model_script(args.model), args.json)


def delete(args: Namespace) -> None:
    with connect(args) as client:
        client.delete_model(args.model, args.force)
    terminal.remark(f"Deleted {args.model}.")


def _scores(model: Model) -> tuple[str | None, str | None]:
    metric = model.spec.metrics[0]
    return score(metric, model.cv_score), score(metric, (model.holdout_scores or {}).get(metric))


def _row(model: Model) -> tuple[Any, ...]:
    metric = metric_name(model.spec.metrics[0])
    facts = model.id, model.created_at, model.estimator, model.target.name, metric
    return *facts, *_scores(model), model.name


def _facts(model: Model) -> dict[str, Any]:
    cv, holdout = _scores(model)
    return {
        "Name": model.name,
        "Tags": settings_text(model.tags),
        "Estimator": model.estimator,
        "Parameters": settings_text(model.spec.params | model.params),
        "Target": model.target.name,
        "Classes": ", ".join(map(shown, model.classes or ())),
        "Threshold": model.threshold,
        "Metric": metric_label(model.spec.metrics[0]),
        "Cross-validation": cv,
        "Hold-out": holdout,
        "Size": f"{model.size_bytes:,} bytes",
        "Libraries": settings_text(model.versions),
        "Created": model.created_at,
        "Job": model.job_id,
        "Model": model.id,
    }
