"""`foldwise tune`: run a search, wait for it, and print its leaderboard."""

import json
from argparse import Namespace
from pathlib import Path
from typing import Any

from foldwise.cli import terminal
from foldwise.cli.connect import connect, data_of, read_options, server_url
from foldwise.cli.outcome import report_end
from foldwise.client import Client
from foldwise.errors import Invalid
from foldwise.schemas.jobs import Job
from foldwise.schemas.spec import JobSpec

_REQUIRED = {
    "dataset": "a file or a dataset's id",
    "target": "--target",
    "estimator": "--estimator",
}


def tune(args: Namespace) -> None:
    fields = job_fields(args)
    if args.no_wait and not server_url(args):
        raise Invalid("--no-wait needs a server to run the job. Set FOLDWISE_URL, or leave it out.")
    with connect(args, "create") as client:
        job = client.submit(fields.pop("dataset"), read=read_options(args), **fields)
        if not args.no_wait:
            report_end(client, _follow(client, job, args), args)
        elif args.json:
            terminal.as_json(job)
        else:
            terminal.line(job.id)


def job_fields(args: Namespace) -> dict[str, Any]:
    """The job's file, if any, under the flags."""
    fields = _read_job(args.job) if args.job else {}
    flags = vars(args)
    fields |= {name: flags[name] for name in JobSpec.model_fields if name in flags}
    if args.data:
        fields["dataset"] = data_of(args)
    if "grid" in flags:
        fields["param_grid"] = _grid(args.grid)
    if "param" in flags:
        fields["params"] = _object(fields, "params") | _once_each(args.param, "--param")
    if "step" in flags:
        fields["steps"] = args.step
    if "scoring" in flags:
        fields["scoring"] = [name.strip() for names in args.scoring for name in names.split(",")]
    if "search" in flags:
        fields["search"] = {"kind": args.search}
    if "n_iter" in flags:
        fields["search"] = {"kind": "random"} | _object(fields, "search") | {"n_iter": args.n_iter}
    if lacking := [how for name, how in _REQUIRED.items() if not isinstance(fields.get(name), str)]:
        raise Invalid(f"Give {' and '.join(lacking)}. See `foldwise tune --help`.")
    return fields


def _follow(client: Client, job: Job, args: Namespace) -> Job:
    try:
        terminal.warn(client.dataset(job.spec.dataset).warnings)
        return client.wait(job.id, progress=not args.json)
    except KeyboardInterrupt:
        client.cancel(job.id)
        terminal.remark(f"Cancelled. `foldwise jobs show {job.id}` has the results so far.")
        raise


def _read_job(path: str) -> dict[str, Any]:
    try:
        fields = json.loads(Path("/dev/stdin" if path == "-" else path).read_bytes())
    except OSError as error:
        raise Invalid(f"Cannot read {path}: {error.strerror}.") from None
    except (ValueError, RecursionError) as error:
        raise Invalid(f"{path} is not valid JSON: {error}.") from None
    if not isinstance(fields, dict):
        raise Invalid(f"{path} must hold one JSON object, as POST /jobs takes.")
    return fields


def _grid(axes: list[Any]) -> dict[str, Any] | str:
    if "auto" not in axes:
        return _once_each(axes, "--grid")
    if len(axes) > 1:
        raise Invalid("--grid auto is a whole grid. Give it alone, and fix others with --param.")
    return "auto"


def _once_each(pairs: list[tuple[str, Any]], flag: str) -> dict[str, Any]:
    names = [name for name, _ in pairs]
    if repeated := [name for name in names if names.count(name) > 1]:
        raise Invalid(f"{flag} names {repeated[0]} twice. Give it once.")
    return dict(pairs)


def _object(fields: dict[str, Any], name: str) -> dict[str, Any]:
    if not isinstance(value := fields.get(name, {}), dict):
        raise Invalid(f"The job's {name} must be a JSON object.", name)
    return value
