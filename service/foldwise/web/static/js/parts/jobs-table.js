// A list of jobs.

import { h } from "../lib/dom.js";
import { day, time } from "../lib/format.js";
import { estimatorOf, jobTitle, settingsText } from "../lib/jobs.js";
import { direction, firstMetric, metricName, scoreText } from "../lib/metrics.js";
import { datasetLink } from "./dataset-link.js";
import { tagLinks } from "./filters.js";
import { link, statusBadge } from "./layout.js";
import { pagedTable, remote } from "./table.js";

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
  h("strong", link(`/jobs/${job.id}`, jobTitle(job))),
  job.name && h("small", estimatorOf(job)),
  job.best_params && h("small.clipped", settingsText(job.spec, job.best_params)),
  h("div.clipped", tagLinks("/jobs", job.tags)),
];

/** It shows `nothing` while the query matches no job, and follows the server until `signal`. */
export function jobsTable(query, nothing, signal) {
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
  return pagedTable({ label: "Jobs", columns, source, nothing, freshUntil: signal });
}
