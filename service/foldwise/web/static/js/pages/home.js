// The start: upload a table, pick a sample, or go back to an upload.

import { get } from "../lib/api.js";
import { h } from "../lib/dom.js";
import { moment, whole } from "../lib/format.js";
import { card, link } from "../parts/layout.js";
import { notices } from "../parts/states.js";
import { pagedTable } from "../parts/table.js";
import { uploadForm } from "../parts/upload.js";

const SAMPLES = [
  ["iris", "Iris", "Tell three species of flower apart"],
  ["wine", "Wine", "Name the cultivar from the chemistry"],
  ["breast_cancer", "Breast cancer", "Benign or malignant, from cell shapes"],
  ["digits", "Digits", "Read handwriting from 64 pixels"],
  ["diabetes", "Diabetes", "Estimate how the disease progresses"],
];

const COLUMNS = [
  { title: "Name", cell: ({ id, name }) => h("strong", link(`/datasets/${id}`, name)) },
  { title: "Rows", numeric: true, cell: ({ rows }) => whole(rows) },
  { title: "Columns", numeric: true, cell: ({ columns }) => whole(columns.length) },
  { title: "Uploaded", numeric: true, cell: (dataset) => moment(dataset.created_at) },
];

/** The API lists the samples after the uploads. */
const uploads = {
  async slice(offset, limit) {
    const { items, total } = await get("datasets", { offset, limit });
    return { items: items.filter((each) => each.created_at), total: total - SAMPLES.length };
  },
};

export async function homePage({ query }) {
  const [health, uploaded] = await Promise.all([
    get("health"),
    pagedTable({ label: "Your datasets", columns: COLUMNS, source: uploads, size: 10 }),
  ]);
  return [
    notices(health.warnings),
    h(
      "header.hero",
      h("h1", "From a table to a served model"),
      h("p", "Tune a scikit-learn model, see how far to trust it, and call it over HTTP."),
    ),
    uploadForm(query),
    uploaded && card({ title: "Your datasets" }, uploaded),
    h("section.stack", h("h2", "Or try a sample"), h("div.samples", SAMPLES.map(sampleLink))),
  ];
}

function sampleLink([id, name, about]) {
  return link(`/datasets/${id}`, h("strong", name), h("span.muted", about));
}
