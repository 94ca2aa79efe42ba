// A list of jobs.

import { h } from "../lib/dom.js";
import { NONE, moment, paramsText } from "../lib/format.js";
import { firstMetric, metricName, scoreText, shown } from "../lib/metrics.js";
import { datasetLink } from "./dataset-link.js";
import { link, statusBadge } from "./layout.js";
import { pagedTable, remote } from "./table.js";

/** The estimator that won, where the grid swaps several. */
export const estimatorOf = (job) => job.best_params?.model?.estimator ?? job.spec.estimator;

function scoreColumn(title, name) {
  return {
    title,
    numeric: true,
    descending: true,
    cell: (job) => scoreText(firstMetric(job.spec), job[name]),
    sortBy: (job) => (job[name] == null ? null : shown(firstMetric(job.spec), job[name])),
  };
}

function textColumn(title, text) {
  return { title, cell: text, sortBy: text };
}

const jobCell = (job) => [
  h("strong", link(`/jobs/${job.id}`, estimatorOf(job))),
  h("small.clipped", job.best_params ? paramsText(job.best_params) : NONE),
];

/** Null if the query matches no job. */
export function jobsTable(query) {
  const columns = [
    { title: "Job", cell: jobCell, sortBy: estimatorOf },
    { title: "Status", cell: (job) => statusBadge(job.status), sortBy: (job) => job.status },
    !query.dataset && { title: "Dataset", cell: (job) => datasetLink(job.spec.dataset, "/jobs") },
    textColumn("Target", (job) => job.spec.target),
    textColumn("Metric", (job) => metricName(firstMetric(job.spec))),
    scoreColumn("Cross-validated", "best_score"),
    scoreColumn("Hold-out", "holdout_score"),
    {
      title: "Started",
      numeric: true,
      cell: (job) => moment(job.created_at),
      sortBy: (job) => Date.parse(job.created_at),
    },
  ];
  const source = remote("jobs", query);
  return pagedTable({ label: "Jobs", columns: columns.filter(Boolean), source });
}
