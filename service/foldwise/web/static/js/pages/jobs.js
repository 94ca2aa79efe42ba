// Every job, newest first.

import { address } from "../lib/api.js";
import { h } from "../lib/dom.js";
import { capital } from "../lib/format.js";
import { filterForm, filtersIn } from "../parts/filters.js";
import { jobsTable } from "../parts/jobs-table.js";
import { pageHeader, primaryLink } from "../parts/layout.js";
import { empty } from "../parts/states.js";

const STATUSES = ["running", "queued", "succeeded", "failed", "cancelled"];

export async function jobsPage({ query, signal }) {
  const [status, filters] = [query.get("status"), filtersIn(query)];
  const tab = (name) => {
    const href = `#${address("/jobs", { status: name, ...filters })}`;
    return h("a", { href, "aria-current": name === status && "page" }, capital(name ?? "all"));
  };
  return [
    pageHeader({ title: "Jobs", about: "Each job tries many settings, and keeps the best." }),
    h("nav.tabs", { "aria-label": "Status" }, [null, ...STATUSES].map(tab)),
    filterForm("/jobs", filters, { status }),
    h("div.card", await jobsTable({ status, ...filters }, nothing(status, filters), signal)),
  ];
}

function nothing(status, filters) {
  if (Object.keys(filters).length) return empty("No job matches", "Empty a filter to see more.");
  if (status) return empty(`No ${status} jobs`, "Jobs of any other status are under All.");
  const start = primaryLink("/", "Choose a dataset");
  return empty("No jobs yet", "Upload a table or pick a sample, then tune a model on it.", start);
}
