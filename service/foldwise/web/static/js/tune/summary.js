// What the server says that a job would do.

import { button, fill, h } from "../lib/dom.js";
import { capital, count, duration, whole } from "../lib/format.js";
import { isAutomatic } from "../lib/jobs.js";
import { firstMetric, metricName } from "../lib/metrics.js";
import { controlOf } from "../parts/fields.js";
import { facts } from "../parts/layout.js";
import { notice, problem, waiting } from "../parts/states.js";
import { inFormWords } from "./wording.js";

const ABOUT_COLUMNS = ["columns_left_out", "target_leak"];

/** `columnChoice` is where the form chooses columns. */
export function summary(columnChoice) {
  const element = h("div.plan.stack", waiting("Checking…"));

  function settle(...content) {
    element.ariaBusy = null;
    fill(element, content);
  }

  /** `places` are the fields at fault, and `unplaced` the messages that belong to none. */
  function refuse({ places, unplaced }) {
    const said = places.length > 1 ? `${places.length} settings need` : "One setting needs";
    settle(
      places.length > 0 &&
        h("div.notice.bad", h("p", `${said} a change.`), goTo(places[0], "Show me")),
      unplaced.map((message) => problem(message)),
    );
  }

  const warning = ({ code, message }) =>
    notice(
      inFormWords(message),
      ABOUT_COLUMNS.includes(code) && goTo(columnChoice, "Choose columns"),
    );

  return {
    element,
    refuse,
    wait: () => (element.ariaBusy = "true"),
    show: (check) => settle(describe(check), check.warnings.map(warning)),
  };
}

const goTo = (place, label) => button(label, () => reveal(place), "small");

function reveal(place) {
  place.closest("details")?.setAttribute("open", "");
  place.scrollIntoView({ block: "center" });
  (controlOf(place) ?? place.querySelector("summary"))?.focus({ preventScroll: true });
}

function describe({ cells, candidates, splits, task, features, rows, spec }) {
  const sign = cells === candidates * splits ? "×" : "on";
  const [size, detail] = isAutomatic(spec)
    ? [`Up to ${duration(spec.time_limit)}`, `Each candidate on ${count(splits, "split")}`]
    : [count(cells, "cell"), `${count(candidates, "candidate")} ${sign} ${count(splits, "split")}`];
  return [
    h("div", { role: "status" }, h("p.figure", size), h("p.muted", detail)),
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
