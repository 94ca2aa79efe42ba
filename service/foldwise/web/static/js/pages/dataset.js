// One dataset: its columns and how it was read, its rows, and its jobs.

import { readingControls } from "../dataset/reading.js";
import { get } from "../lib/api.js";
import { h, styled } from "../lib/dom.js";
import { NONE, cellText, count, moment, percent, whole } from "../lib/format.js";
import { deleteButton, downloadButton } from "../parts/buttons.js";
import { comparison } from "../parts/comparison.js";
import { jobsTable } from "../parts/jobs-table.js";
import { link, pageHeader, primaryLink } from "../parts/layout.js";
import { empty } from "../parts/states.js";
import { local, numberColumn, pagedTable, remote } from "../parts/table.js";

const MOST_PREVIEWED = 100;
const EXAMPLE_ROWS = 10;
const TABS = [
  ["", "Columns", columnsTab],
  ["rows", "Rows", rowsTab],
  ["jobs", "Jobs", jobsTab],
];

export async function datasetPage({ id, tab = "", signal }) {
  const dataset = await get(`datasets/${id}`);
  const [, , content] = TABS.find(([name]) => name === tab);
  const tabLink = ([name, label]) => {
    const href = `#/datasets/${id}${name && `/${name}`}`;
    return h("a", { href, "aria-current": name === tab && "page" }, label);
  };
  return [
    header(dataset),
    h("nav.tabs", { "aria-label": "Dataset" }, TABS.map(tabLink)),
    await content(dataset, signal),
  ];
}

function header({ id, name, rows, columns, created_at }) {
  const origin = created_at ? `uploaded ${moment(created_at)}` : "a built-in sample";
  const deletion = { noun: "dataset", consequence: "Its jobs and models stay.", after: "/" };
  return pageHeader({
    trail: link("/", "Data"),
    title: name,
    about: `${count(rows, "row")} · ${count(columns.length, "column")} · ${origin}`,
    actions: [
      created_at && deleteButton({ ...deletion, path: `datasets/${id}` }),
      downloadButton("Download", `${id}.parquet`, `datasets/${id}/download`),
      primaryLink(`/datasets/${id}/tune`, "Tune a model"),
    ],
  });
}

async function columnsTab(dataset) {
  const { items } = await get(`datasets/${dataset.id}/rows`, { limit: EXAMPLE_ROWS });
  const source = local(dataset.columns);
  const reading = dataset.created_at && readingControls(dataset);
  const columns = profileColumns(dataset.rows, items, reading?.typeCell ?? typeBadge);
  const profile = await pagedTable({ label: "Columns", columns, source, size: 50 });
  return [reading?.warnings, reading?.card, h("div.card", profile)];
}

const typeBadge = ({ type }) => h(`span.badge.${type}`, type);

function profileColumns(rows, firstRows, typeCell) {
  const examples = ({ name, type }) => {
    const values = firstRows.map((row) => row[name]).filter((value) => value != null);
    return h(
      "span.clipped.muted",
      [...new Set(values.map((value) => cellText(value, type)))].slice(0, 4).join(", "),
    );
  };
  const gaps = (missing) => [
    styled(h("span.meter"), { share: missing / rows }),
    `${whole(missing)} (${percent(missing / rows)})`,
  ];
  const amount = (...column) => ({ ...numberColumn(...column), descending: true });
  return [
    { title: "Column", cell: ({ name }) => h("strong", name), sortBy: ({ name }) => name },
    { title: "Type", cell: typeCell, sortBy: ({ type }) => type },
    amount("Missing", "missing", (missing) => (missing ? gaps(missing) : NONE)),
    amount("Distinct", "distinct", whole),
    { title: "First values", cell: examples },
  ];
}

async function rowsTab({ id, columns }) {
  const previewed = columns.slice(0, MOST_PREVIEWED).map(({ name, type }) => ({
    title: name,
    numeric: type === "number",
    cell: (row) =>
      row[name] == null ? h("em.muted", "missing") : h("span.clipped", cellText(row[name], type)),
  }));
  const rows = await pagedTable({
    label: "Rows",
    columns: previewed,
    source: remote(`datasets/${id}/rows`),
  });
  const cut = columns.length > MOST_PREVIEWED;
  return [cut && h("p.muted", `The first ${MOST_PREVIEWED} columns.`), h("div.card", rows)];
}

async function jobsTab({ id }, signal) {
  const none = empty("No jobs yet", "Tune a few estimators, and compare them here.");
  const [compared, jobs] = await Promise.all([
    comparison(id),
    jobsTable({ dataset: id }, none, signal),
  ]);
  return [compared, h("div.card", jobs)];
}
