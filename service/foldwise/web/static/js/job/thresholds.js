// Where to cut a two-class model's probability, and making a model that cuts there.

import { get } from "../lib/api.js";
import { fill, h } from "../lib/dom.js";
import { decimal, percent, valueText } from "../lib/format.js";
import { action, startJob } from "../parts/buttons.js";
import { field, form, numberInput, typed } from "../parts/fields.js";
import { card, facts } from "../parts/layout.js";
import { buttonColumn, local, numberColumn, pagedTable } from "../parts/table.js";

const FIGURES = [
  ["Precision", "precision", decimal],
  ["Recall", "recall", decimal],
  ["F1", "f1", decimal],
  ["Flagged", "flagged", percent],
  ["Cost per row", "cost", decimal],
];

/** Null unless the job has two classes. The table takes fits, so it waits to be asked for. */
export function thresholdsCard(job) {
  if (job.spec.positive_label == null) return null;
  const costs = [job.spec.scoring].flat().find(({ metric }) => metric === "cost")?.params ?? {};
  const [positive, negative] = [costs.false_positive, costs.false_negative].map((cost) =>
    numberInput(cost),
  );
  const answer = h("div.answer.stack");

  async function find() {
    const query = { false_positive: typed(positive), false_negative: typed(negative) };
    fill(answer, await report(job, await get(`jobs/${job.id}/thresholds`, query)));
  }

  const element = form(
    find,
    h(
      "div.fields.bottom",
      field("Cost of a false positive", positive, { path: "false_positive" }),
      field("Cost of a false negative", negative, { path: "false_negative" }),
      h("button", { type: "submit" }, "Find the threshold"),
    ),
  );
  element.addEventListener("input", () => fill(answer));
  const about = `How likely a row must be to be called ${valueText(job.spec.positive_label)}. Costs are optional.`;
  return card({ title: "Threshold", about }, element, answer);
}

async function report(job, { items, best }) {
  const figures = FIGURES.filter(([, key]) => best[key] != null);
  const use = ({ threshold }) => startJob(`jobs/${job.id}/models`, { threshold });
  const columns = [
    numberColumn("Threshold", "threshold", decimal),
    ...figures.map((figure) => numberColumn(...figure)),
    buttonColumn("Make a model", (item) => action("Use", () => use(item), "quiet small")),
  ];
  const startAt = items.filter(({ threshold }) => threshold < best.threshold).length;
  const beside = ([title, key, text]) => [
    title,
    [text(best[key]), best.holdout && h("small", `${text(best.holdout[key])} on the hold-out`)],
  ];
  return [
    h(
      "div.actions.apart",
      h("div", h("p.muted", "Best out of fold"), h("p.figure", decimal(best.threshold))),
      action("Make a model at this threshold", () => use(best)),
    ),
    facts(figures.map(beside)),
    await pagedTable({ label: "Thresholds", columns, source: local(items), size: 10, startAt }),
  ];
}
