"""A job, as `tune` and `jobs show` print it."""

from argparse import Namespace
from typing import Any

from foldwise.cli import terminal
from foldwise.cli.text import counted, settings_text, shown
from foldwise.client import Client, JobFailed
from foldwise.diagnostics.formatting import metric_label, metric_name, score_text, sign
from foldwise.schemas.jobs import Interval, Job, JobCheck
from foldwise.schemas.results import Candidate, Results


def report(client: Client, job: Job, args: Namespace) -> None:
    """The leaderboard and what came of it."""
    if args.json:
        terminal.as_json(job)
        return
    terminal.warn(job.warnings)
    results = client.candidates(job.id, sort="rank", limit=args.top)
    terminal.line(f"{job.spec.estimator} for {job.spec.target}", "bold")
    terminal.line(_summary(job, results))
    if results.items:
        _leaderboard(job, results)
    if len(job.members or ()) > 1:
        _blend(job)
    terminal.line()
    terminal.fields(_outcome(job))
    if job.findings:
        terminal.line()
    for finding in job.findings:
        grid = f" {shown(finding.param_grid)}" if finding.param_grid else ""
        terminal.paragraph("- ", finding.message + grid)
    terminal.line()
    terminal.fields(
        {"Name": job.name, "Tags": settings_text(job.tags), "Job": job.id, "Model": job.model_id}
    )


def report_end(client: Client, job: Job, args: Namespace) -> None:
    """The same for a job that was waited for, and an error unless it succeeded."""
    if job.status == "succeeded" or args.json:
        report(client, job, args)
    if job.status != "succeeded":
        raise JobFailed(job)


def report_check(check: JobCheck, args: Namespace) -> None:
    """What a job would do."""
    if args.json:
        terminal.as_json(check)
        return
    terminal.warn(check.warnings)
    candidates, splits = counted(check.candidates, "candidate"), counted(check.splits, "split")
    terminal.fields(
        {
            "Task": f"{check.task}, by {metric_label(check.spec.metrics[0])}",
            "Features": ", ".join(check.features),
            "Rows": f"{check.rows.train:,} to search on, {check.rows.holdout:,} held out",
            "Search": f"{candidates} on {splits}",
        }
    )


def score(metric: str, value: float | None) -> str | None:
    """A score as people read it, if there is one."""
    return None if value is None else score_text(metric, value)


def interval_text(metric: str, interval: Interval) -> str:
    """Such as `95% interval 0.81 to 0.88`."""
    low, high = (score_text(metric, end) for end in (interval.low, interval.high)[:: sign(metric)])
    return f"{interval.level:.0%} interval {low} to {high}"


def _summary(job: Job, results: Results) -> str:
    metric = metric_label(job.spec.metrics[0])
    rows = counted(job.rows.train, "row")
    return f"{counted(results.total, 'candidate')} on {rows}, by {metric}"


def _leaderboard(job: Job, results: Results) -> None:
    items, (first, *others) = results.items, job.spec.metrics
    columns: dict[str, list] = {
        "rank": [each.rank for each in items],
        metric_name(first): [_mean(first, each) for each in items],
        "± std": [_spread(each.scores[first].std) for each in items],
        **{metric_name(m): [_mean(m, each) for each in items] for m in others},
    }
    if job.spec.search.kind == "halving":
        columns["rows"] = [each.n_resources for each in items]
    keys = list(dict.fromkeys(key for each in items for key in each.params))
    rows = [
        [*scores, *(_short(each.params.get(key, "")) for key in keys), _note(each, job)]
        for each, *scores in zip(items, *columns.values(), strict=True)
    ]
    winner = next((at for at, each in enumerate(items) if each.index == job.best_index), None)
    terminal.line()
    terminal.table([*columns, *keys, ""], rows, winner)
    if hidden := results.total - len(items):
        terminal.line(f"and {hidden:,} more: foldwise jobs results {job.id}", "dim")
    for reason in dict.fromkeys(each.error for each in items if each.error):
        terminal.paragraph("failed: ", reason, "red")


def _blend(job: Job) -> None:
    metric = job.spec.metrics[0]
    rows = [
        (each.index, each.estimator, f"{each.weight:.2f}", score(metric, each.score))
        for each in job.members or ()
    ]
    terminal.line()
    terminal.table(("candidate", "in the blend", "weight", metric_name(metric)), rows)


def _described(estimator: dict[str, Any]) -> str:
    """An estimator's class and parameters, without the members of a vote."""
    given = estimator.get("params", {}).items()
    own = [f"{key}={_short(each)}" for key, each in given if key not in ("estimators", "weights")]
    return " ".join([estimator["estimator"], *own])


def _mean(metric: str, candidate: Candidate) -> str | None:
    scores = candidate.scores[metric]
    return score(metric, scores.provisional_mean if scores.mean is None else scores.mean)


def _spread(std: float | None) -> str | None:
    return None if std is None else f"{std:#.2g}" if std < 10 else f"{std:.0f}"


def _short(value: Any) -> str:
    if isinstance(value, dict) and "estimator" in value:
        return _described(value)
    return f"{value:.4g}" if isinstance(value, float) and len(repr(value)) > 12 else shown(value)


def _note(candidate: Candidate, job: Job) -> str:
    if candidate.index == job.best_index:
        return "winner"
    scores = candidate.scores[job.spec.metrics[0]]
    if scores.provisional_mean is not None and not candidate.error:
        scored = sum(each is not None for each in scores.splits)
        return f"{candidate.status}, {scored} of {len(scores.splits)} splits"
    return "failed" if candidate.error else "tied" if candidate.tied_with_best else ""


def _outcome(job: Job) -> dict[str, str | None]:
    metric, progress = job.spec.metrics[0], job.progress
    if job.status != "succeeded":
        cells = f"{progress.done:,} of {counted(progress.total, 'cell')} done"
        return {"Status": f"{job.status}, {cells}", "Error": job.error}
    best, basis = job.best_params or {}, counted(job.rows.holdout, "row")
    if job.holdout_interval:
        basis += f"; {interval_text(metric, job.holdout_interval)}"
    holdout = _against(metric, job.holdout_score, job.holdout_baseline_score)
    return {
        "Winner": _short(best["model"]) if job.spec.is_automatic else settings_text(best),
        "Cross-validation": _against(metric, job.best_score, job.baseline_score),
        "Nested": score(metric, job.nested_score),
        "Hold-out": holdout and f"{holdout} ({basis})",
    }


def _against(metric: str, value: float | None, baseline: float | None) -> str | None:
    if value is None:
        return None
    compared = "" if baseline is None else f" against a baseline of {score_text(metric, baseline)}"
    return f"{score_text(metric, value)}{compared}"
