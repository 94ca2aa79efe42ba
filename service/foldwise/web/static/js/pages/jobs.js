// Every job, newest first.

import { h } from "../lib/dom.js";
import { capital } from "../lib/format.js";
import { jobsTable } from "../parts/jobs-table.js";
import { pageHeader, primaryLink } from "../parts/layout.js";
import { empty } from "../parts/states.js";

const STATUSES = ["running", "queued", "succeeded", "failed", "cancelled"];

export async function jobsPage({ query }) {
  const status = query.get("status");
  const jobs = await jobsTable({ status });
  const filter = (name) => {
    const href = name ? `#/jobs?status=${name}` : "#/jobs";
    return h("a", { href, "aria-current": name === status && "page" }, capital(name ?? "all"));
  };
  return [
    pageHeader({ title: "Jobs", about: "Each job tries a grid of settings, and keeps the best." }),
    (jobs || status) && h("nav.tabs", { "aria-label": "Status" }, [null, ...STATUSES].map(filter)),
    h("div.card", jobs ?? nothing(status)),
  ];
}

function nothing(status) {
  if (status) return empty(`No ${status} jobs`, "Jobs of any other status are under All.");
  const start = primaryLink("/", "Choose a dataset");
  return empty("No jobs yet", "Upload a table or pick a sample, then tune a model on it.", start);
}
