// A list of jobs.

import { h } from "../lib/dom.js";
import { day, paramsText, time } from "../lib/format.js";
import { direction, firstMetric, metricName, scoreText } from "../lib/metrics.js";
import { datasetLink } from "./dataset-link.js";
import { link, statusBadge } from "./layout.js";
import { pagedTable, remote } from "./table.js";

/** The estimator that won, where the grid swaps several. */
export function estimatorOf({ best_params, spec }) {
  const model = best_params?.model ?? spec.estimator;
  return model.estimator ?? model;
}

function scoreColumn(title, name) {
  return {
    title,
    numeric: true,
    descending: true,
    cell: (job) => scoreText(firstMetric(job.spec), job[name]),
    sortBy: name,
  };
}

const metricCell = ({ spec }) => [
  metricName(firstMetric(spec)),
  h("small", direction(firstMetric(spec))),
];

const jobCell = (job) => [
  h("strong", link(`/jobs/${job.id}`, estimatorOf(job))),
  job.best_params && h("small.clipped", paramsText(job.best_params)),
];

/** Null if the query matches no job. */
export function jobsTable(query) {
  const targetCell = ({ spec }) => [
    h("span.clipped", spec.target),
    !query.dataset && h("small.clipped", datasetLink(spec.dataset, "/jobs")),
  ];
  const columns = [
    { title: "Job", cell: jobCell, sortBy: "estimator" },
    { title: "Status", cell: (job) => statusBadge(job.status), sortBy: "status" },
    { title: "Target", cell: targetCell, sortBy: "target" },
    { title: "Metric", cell: metricCell },
    scoreColumn("Cross-validated", "best_score"),
    scoreColumn("Hold-out", "holdout_score"),
    {
      title: "Started",
      numeric: true,
      cell: ({ created_at }) => [day(created_at), h("small", time(created_at))],
      sortBy: "created_at",
    },
  ];
  const source = remote("jobs", query);
  return pagedTable({ label: "Jobs", columns, source });
}
