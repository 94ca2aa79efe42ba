// Whether a model's inputs still look like its training rows.

import { get, wasAborted } from "../lib/api.js";
import { fill, h } from "../lib/dom.js";
import { count, decimal, percent } from "../lib/format.js";
import { action } from "../parts/buttons.js";
import { card } from "../parts/layout.js";
import { notices, prose } from "../parts/states.js";
import { local, numberColumn, pagedTable } from "../parts/table.js";

const COLUMNS = [
  {
    title: "Column",
    cell: ({ name, drifted, change }) => [
      h("strong", name),
      drifted && [" ", h("span.badge.failed", "Drifted"), h("small.reason", change)],
    ],
  },
  numberColumn("Distance", "distance", decimal),
  numberColumn("Missing", "missing", percent),
  numberColumn("Unseen", "unseen", percent),
];

export function driftCard(ref) {
  const answer = h("div.stack");

  async function refresh() {
    try {
      fill(answer, await driftReport(await get(`models/${ref}/drift`)));
    } catch (error) {
      if (!wasAborted(error)) fill(answer, h("p.muted", prose(error.message)));
    }
  }

  refresh();
  const about = "The rows of recent predictions, against those of training.";
  return card({ title: "Drift", about, actions: action("Refresh", refresh, "small") }, answer);
}

export async function driftReport({ rows, columns, prediction, warnings }) {
  if (!rows) return h("p.muted", "It has predicted no rows lately.");
  const all = [...columns, { ...prediction, name: "The prediction" }];
  const drifted = all.filter((column) => column.drifted).length;
  const worstFirst = all.sort((a, b) => b.drifted - a.drifted || b.distance - a.distance);
  return [
    h("p", `${drifted ? count(drifted, "column") : "Nothing"} drifted, in ${count(rows, "row")}.`),
    notices(warnings),
    await pagedTable({ label: "Drift", columns: COLUMNS, source: local(worstFirst), size: 5 }),
  ];
}
