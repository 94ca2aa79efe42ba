// Jobs and models know their dataset only by its id.

import { find, get } from "../lib/api.js";
import { fill, h } from "../lib/dom.js";
import { count, moment } from "../lib/format.js";
import { link } from "./layout.js";

const datasets = new Map();
addEventListener("hashchange", () => datasets.clear());

/** The newest uploads, to choose from. The built-in samples have no date. */
export async function uploadedTables() {
  return (await get("datasets")).items.filter(({ created_at }) => created_at);
}

/** An upload as a choice in a list. Several may share a name. */
export function tableChoice({ id, name, rows, created_at }) {
  return [id, `${name} · ${count(rows, "row")} · ${moment(created_at)}`];
}

/** Fills itself in, with one request for each dataset on a page. */
export function datasetLink(id, tab = "") {
  const element = h("span", "…");
  if (!datasets.has(id)) datasets.set(id, find(`datasets/${id}`));
  datasets.get(id).then(
    (found) => fill(element, found ? link(`/datasets/${id}${tab}`, found.name) : "Deleted dataset"),
    () => {
      datasets.delete(id);
      fill(element, id);
    },
  );
  return element;
}
