"""Tells a retry of a job from another job that is sent with the same `Idempotency-Key`."""

import hashlib

from foldwise.errors import Conflict
from foldwise.schemas.jobs import Job
from foldwise.schemas.spec import FORMAT_0001, JobSpec
from foldwise.store import jobs
from foldwise.store.database import Database


def request_digest(spec: JobSpec) -> str:
    """Of the fields that were sent, so that a release with other defaults gets the same."""
    return _sha256(spec.model_dump_json(exclude_unset=True))


def earlier_job(db: Database, key: str, spec: JobSpec) -> Job | None:
    """The job that this key queued, if any. Raises `Conflict` if that was another request."""
    try:
        return jobs.by_key(db, key, request_digest(spec))
    except Conflict:
        return jobs.by_key(db, key, _digest_in_format_0001(spec))


def _digest_in_format_0001(spec: JobSpec) -> str:
    """Of every field that the format had, sent or not. It kept no request to work out another."""
    lacking = {name for name, old in FORMAT_0001.items() if getattr(spec, name) == old}
    whole = spec.changed(refit_on=spec.refit_on or "train")
    return _sha256(whole.model_dump_json(exclude=lacking))


def _sha256(text: str) -> str:
    return hashlib.sha256(text.encode()).hexdigest()
