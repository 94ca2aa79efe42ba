// What the server says that a job would do.

import { fill, h } from "../lib/dom.js";
import { capital, count, whole } from "../lib/format.js";
import { firstMetric, metricName } from "../lib/metrics.js";
import { controlOf } from "../parts/fields.js";
import { facts } from "../parts/layout.js";
import { notice, problem, waiting } from "../parts/states.js";

const ABOUT_COLUMNS = ["columns_left_out", "target_leak"];

/** `columnChoice` is where the form chooses columns. */
export function summary(columnChoice) {
  const element = h("div.plan.stack", waiting("Checking…"));

  function settle(...content) {
    element.ariaBusy = null;
    fill(element, content);
  }

  function refuse(error, place) {
    if (!place) return settle(problem(error.message));
    settle(h("div.notice.bad", h("p", "One setting needs a change."), goTo(place, "Show me")));
  }

  const warning = ({ code, message }) =>
    notice(message, ABOUT_COLUMNS.includes(code) && goTo(columnChoice, "Choose columns"));

  return {
    element,
    refuse,
    wait: () => (element.ariaBusy = "true"),
    show: (check) => settle(describe(check), check.warnings.map(warning)),
  };
}

const goTo = (place, label) =>
  h("button.small", { type: "button", onclick: () => reveal(place) }, label);

function reveal(place) {
  place.closest("details")?.setAttribute("open", "");
  place.scrollIntoView({ block: "center" });
  (controlOf(place) ?? place.querySelector("summary"))?.focus({ preventScroll: true });
}

function describe({ cells, candidates, splits, task, features, rows, spec }) {
  const sign = cells === candidates * splits ? "×" : "on";
  return [
    h(
      "div",
      { role: "status" },
      h("p.figure", count(cells, "cell")),
      h("p.muted", `${count(candidates, "candidate")} ${sign} ${count(splits, "split")}`),
    ),
    facts([
      ["Task", capital(task)],
      ["Metric", metricName(firstMetric(spec))],
      ["Positive class", spec.positive_label == null ? null : String(spec.positive_label)],
      ["Columns used", whole(features.length)],
      ["Training rows", whole(rows.train)],
      ["Hold-out rows", whole(rows.holdout)],
    ]),
  ];
}
