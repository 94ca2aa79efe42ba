// One dataset: its columns and how it was read, its rows, and its jobs.

import { get } from "../lib/api.js";
import { h, styled } from "../lib/dom.js";
import { NONE, count, moment, percent, valueText, whole } from "../lib/format.js";
import { deleteButton } from "../parts/buttons.js";
import { comparison } from "../parts/comparison.js";
import { jobsTable } from "../parts/jobs-table.js";
import { card, facts, link, pageHeader, primaryLink } from "../parts/layout.js";
import { empty, notices } from "../parts/states.js";
import { local, pagedTable, remote } from "../parts/table.js";

const MOST_PREVIEWED = 100;
const EXAMPLE_ROWS = 10;
const SEPARATORS = { ",": "Comma", ";": "Semicolon", "\t": "Tab", " ": "Spaces", "|": "Pipe" };
const TABS = [
  ["", "Columns", columnsTab],
  ["rows", "Rows", rowsTab],
  ["jobs", "Jobs", jobsTab],
];

export async function datasetPage({ id, tab = "" }) {
  const dataset = await get(`datasets/${id}`);
  const [, , content] = TABS.find(([name]) => name === tab);
  const tabLink = ([name, label]) => {
    const href = `#/datasets/${id}${name && `/${name}`}`;
    return h("a", { href, "aria-current": name === tab && "page" }, label);
  };
  return [
    header(dataset),
    h("nav.tabs", { "aria-label": "Dataset" }, TABS.map(tabLink)),
    await content(dataset),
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
      primaryLink(`/datasets/${id}/tune`, "Tune a model"),
    ],
  });
}

async function columnsTab(dataset) {
  const { items } = await get(`datasets/${dataset.id}/rows`, { limit: EXAMPLE_ROWS });
  const source = local(dataset.columns);
  const columns = profileColumns(dataset.rows, items);
  const profile = await pagedTable({ label: "Columns", columns, source, size: 50 });
  return [
    notices(dataset.warnings),
    dataset.created_at && readingCard(dataset.read_as),
    h("div.card", profile),
  ];
}

function profileColumns(rows, firstRows) {
  const sortBy = (key) => (column) => column[key];
  const examples = ({ name }) => {
    const values = firstRows.map((row) => row[name]).filter((value) => value != null);
    return h("span.clipped.muted", [...new Set(values.map(valueText))].slice(0, 4).join(", "));
  };
  const gaps = ({ missing }) => [
    styled(h("span.meter"), { share: missing / rows }),
    `${whole(missing)} (${percent(missing / rows)})`,
  ];
  const amount = { numeric: true, descending: true };
  return [
    { title: "Column", cell: ({ name }) => h("strong", name), sortBy: sortBy("name") },
    { title: "Type", cell: ({ type }) => h(`span.badge.${type}`, type), sortBy: sortBy("type") },
    {
      ...amount,
      title: "Missing",
      cell: (c) => (c.missing ? gaps(c) : NONE),
      sortBy: sortBy("missing"),
    },
    { ...amount, title: "Distinct", cell: (c) => whole(c.distinct), sortBy: sortBy("distinct") },
    { title: "First values", cell: examples },
  ];
}

function readingCard(read) {
  const dates = Object.entries(read.date_formats ?? {});
  return card(
    { title: "How it was read", actions: link("/?options", "Upload it with other options") },
    facts([
      ["Format", [read.format.toUpperCase(), read.compression && `, ${read.compression}`]],
      ["Encoding", read.encoding],
      ["Sheet", read.sheet],
      ["Separator", SEPARATORS[read.separator] ?? read.separator],
      ["Decimal mark", { ".": "Point", ",": "Comma" }[read.decimal]],
      ["Header", read.header != null && (read.header ? `Row ${read.header_row ?? 1}` : "None")],
      ["Rows skipped", read.skipped_rows?.join(", ") || null],
      ["Empty rows", read.empty_rows ? whole(read.empty_rows) : null],
      ...dates.map(([name, format]) => [`Dates in ${name}`, format]),
    ]),
  );
}

async function rowsTab({ id, columns }) {
  const previewed = columns.slice(0, MOST_PREVIEWED).map(({ name, type }) => ({
    title: name,
    numeric: type === "number",
    cell: (row) =>
      row[name] == null ? h("em.muted", "missing") : h("span.clipped", valueText(row[name])),
  }));
  const rows = await pagedTable({
    label: "Rows",
    columns: previewed,
    source: remote(`datasets/${id}/rows`),
  });
  const cut = columns.length > MOST_PREVIEWED;
  return [cut && h("p.muted", `The first ${MOST_PREVIEWED} columns.`), h("div.card", rows)];
}

async function jobsTab({ id }) {
  const [compared, jobs] = await Promise.all([comparison(id), jobsTable({ dataset: id })]);
  const none = () => empty("No jobs yet", "Tune a few estimators, and compare them here.");
  return [compared, h("div.card", jobs ?? none())];
}
