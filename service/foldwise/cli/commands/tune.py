"""`foldwise tune`: run a search, wait for it, and print its leaderboard."""

import json
from argparse import Namespace
from pathlib import Path
from typing import Any

from foldwise.cli import terminal
from foldwise.cli.connect import connect, data_of, read_options, server_url
from foldwise.cli.outcome import report_check, report_end
from foldwise.client import Client
from foldwise.errors import Invalid
from foldwise.schemas.jobs import Job
from foldwise.schemas.spec import JobSpec

_REQUIRED = {"dataset": "a file or a dataset's id", "target": "--target"}


def tune(args: Namespace) -> None:
    fields = job_fields(args)
    if args.no_wait and not server_url(args):
        raise Invalid("--no-wait needs a server to run the job. Set FOLDWISE_URL, or leave it out.")
    data, read = fields.pop("dataset"), read_options(args)
    with connect(args, "pretend" if args.check else "create") as client:
        if args.check:
            report_check(client.check(data, read=read, **fields), args)
            return
        job = client.submit(data, read=read, idempotency_key=args.idempotency_key, **fields)
        if args.no_wait:
            terminal.as_json(job) if args.json else terminal.line(job.id)
            return
        report_end(client, job := _follow(client, job, args), args)
        if args.alias and job.model_id:
            client.set_alias(args.alias, job.model_id)
            terminal.remark(f"{args.alias} names {job.model_id}.")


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
    if "tag" in flags:
        fields["tags"] = _object(fields, "tags") | {key: text or "" for key, text in args.tag}
    for flag, other in (("test", "holdout"), ("fold_column", "cv"), ("branch", "preprocessing")):
        if flag in flags and other in flags:
            raise Invalid(f"--{flag.replace('_', '-')} takes the place of --{other}. Give one.")
    if "test" in flags:
        fields["holdout"] = args.test
    if "fold_column" in flags:
        fields["cv"] = {"kind": "predefined", "column": args.fold_column}
    if "branch" in flags:
        fields["preprocessing"] = {"branches": args.branch}
    if "remainder" in flags:
        fields["preprocessing"] = _object(fields, "preprocessing") | {"remainder": args.remainder}
    if "search" in flags:
        fields["search"] = {"kind": args.search}
    if "n_iter" in flags:
        fields["search"] = {"kind": "random"} | _object(fields, "search") | {"n_iter": args.n_iter}
    if lacking := [how for name, how in _REQUIRED.items() if not isinstance(fields.get(name), str)]:
        raise Invalid(f"Give {' and '.join(lacking)}. See `foldwise tune --help`.")
    return fields


def _follow(client: Client, job: Job, args: Namespace) -> Job:
    """The ended job. The file's warnings are shown at once, and a report does not repeat them."""
    try:
        terminal.warn(shown := client.dataset(job.spec.dataset).warnings)
        job = client.wait(job.id, progress=not args.json)
    except KeyboardInterrupt:
        client.cancel(job.id)
        terminal.remark(f"Cancelled. `foldwise jobs show {job.id}` has the results so far.")
        raise
    if not args.json:
        job.warnings = [each for each in job.warnings if each not in shown]
    return job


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
