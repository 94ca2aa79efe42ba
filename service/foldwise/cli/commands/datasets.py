"""`foldwise datasets`: list, upload, reread, show and delete datasets."""

from argparse import Namespace
from pathlib import Path

from foldwise.cli import terminal
from foldwise.cli.connect import connect, data_of, read_options
from foldwise.schemas.datasets import Dataset


def index(args: Namespace) -> None:
    with connect(args, "pretend") as client:
        page = client.datasets(args.limit, args.offset)
    rows = [(d.id, f"{d.rows:,}", len(d.columns), d.created_at, d.name) for d in page.items]
    terminal.listing(
        page, args.json, "datasets", ("id", "rows", "columns", "created", "name"), rows
    )


def upload(args: Namespace) -> None:
    with connect(args, "create") as client:
        key, read = args.idempotency_key, read_options(args)
        _describe(client.upload(Path(data_of(args)), args.name, idempotency_key=key, **read), args)


def reread(args: Namespace) -> None:
    with connect(args) as client:
        _describe(client.reread(args.id, args.name, **read_options(args)), args)


def show(args: Namespace) -> None:
    with connect(args, "pretend") as client:
        _describe(client.dataset(args.id), args)


def delete(args: Namespace) -> None:
    with connect(args) as client:
        client.delete_dataset(args.id)
    terminal.remark(f"Deleted {args.id}.")


def _describe(dataset: Dataset, args: Namespace) -> None:
    if args.json:
        terminal.as_json(dataset)
        return
    terminal.warn(dataset.warnings)
    columns = [(c.name, c.type, f"{c.missing:,}", f"{c.distinct:,}") for c in dataset.columns]
    terminal.table(("column", "type", "missing", "distinct"), columns)
    terminal.line()
    how = dataset.read_as.model_dump()
    read_as = [how.pop("format"), *(f"{name}={value!r}" for name, value in how.items())]
    terminal.fields(
        {
            "Name": dataset.name,
            "Rows": f"{dataset.rows:,}",
            "Read as": " ".join(read_as),
            "Dataset": dataset.id,
        }
    )
