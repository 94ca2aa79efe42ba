// The table of a job's candidates.

import { get } from "../lib/api.js";
import { h } from "../lib/dom.js";
import { NONE, duration, spread, valueText, whole } from "../lib/format.js";
import { isAutomatic } from "../lib/jobs.js";
import { isNumber } from "../lib/json.js";
import { firstMetric, metricLabel, metricName, nameOf, scoreText, shown } from "../lib/metrics.js";
import { CSV, action, downloadButton, startJob } from "../parts/buttons.js";
import { card } from "../parts/layout.js";
import { buttonColumn, numberColumn, pagedTable, remote } from "../parts/table.js";

export const meanSoFar = ({ mean, provisional_mean }) => mean ?? provisional_mean;

export function candidateColumns(job) {
  const { param_grid, scoring, search } = job.spec;
  const names = isAutomatic(job.spec)
    ? ["model"]
    : new Set([param_grid].flat().flatMap(Object.keys));
  return [
    { title: "Rank", cell: (candidate) => standing(job, candidate), sortBy: ({ rank }) => rank },
    ...[scoring].flat().map(nameOf).map(scoreColumn),
    ...[...names].map(parameterColumn),
    ...(search.kind === "halving" ? [numberColumn("Rows", "n_resources", whole)] : []),
    numberColumn("Candidate", "index", String),
    numberColumn("Fit time", "fit_seconds", duration),
  ];
}

function standing(job, { index, rank, status, tied_with_best, error }) {
  if (error) return [h("span.badge.failed", "Failed"), h("small.reason", error)];
  if (status === "dropped") return h("span.badge", "Dropped");
  const chosen = index === job.best_index && h("span.badge.succeeded", "Winner");
  const tied = job.best_index != null && tied_with_best && h("span.badge.tied", "Tied");
  return [h("span.rank", rank ? whole(rank) : NONE), chosen || tied];
}

function parameterColumn(name) {
  const text = ({ params }) => (Object.hasOwn(params, name) ? valueText(params[name]) : null);
  return {
    title: name,
    cell: (candidate) => h("code.clipped", { title: text(candidate) }, text(candidate) ?? NONE),
    sortBy: (candidate) =>
      isNumber(candidate.params[name]) ? candidate.params[name] : text(candidate),
  };
}

function scoreColumn(metric) {
  function cell({ mean, std, provisional_mean, splits }) {
    if (mean != null)
      return [h("strong", scoreText(metric, mean)), h("span.muted", ` ± ${spread(std, mean)}`)];
    if (provisional_mean == null) return NONE;
    const scored = whole(splits.filter((score) => score != null).length);
    const basis = ` on ${scored} of ${whole(splits.length)} splits`;
    return [scoreText(metric, provisional_mean), h("span.muted", basis)];
  }

  return {
    title: metricName(metric),
    descending: shown(metric, 1) > 0,
    cell: ({ scores }) => cell(scores[metric]),
    sortBy: ({ scores }) =>
      meanSoFar(scores[metric]) == null ? null : shown(metric, meanSoFar(scores[metric])),
  };
}

function refitColumn(job) {
  const refit = (candidate) => startJob(`jobs/${job.id}/models`, { candidate });
  const cell = ({ index, error }) =>
    !error && index !== job.best_index && action("Use instead", () => refit(index), "quiet small");
  return buttonColumn("Make a model", cell);
}

/** Null if the job ended before it had any candidates. */
export async function candidatesCard(job) {
  const path = `jobs/${job.id}/results`;
  const columns = [...candidateColumns(job), refitColumn(job)];
  const source = remote(path, { sort: "rank" });
  const [candidates, { warnings }] = await Promise.all([
    pagedTable({ label: "Candidates", columns, source, size: 10 }),
    get(path, { limit: 0 }),
  ]);
  const about = `${metricLabel(firstMetric(job.spec))}: the mean and spread over the splits.`;
  const actions = downloadButton("Download CSV", `${job.id}-results.csv`, path, CSV);
  const notes = warnings.map(({ message }) => message);
  if (candidates?.querySelector(".badge.tied"))
    notes.unshift("Tied candidates cannot be told from the winner on these splits.");
  const caveats = notes.map((note) => h("p.hint", note));
  return candidates && card({ title: "Candidates", about, actions }, candidates, caveats);
}
