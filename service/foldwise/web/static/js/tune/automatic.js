// The limits of a job that chooses its own estimator.

import { h } from "../lib/dom.js";
import { checkbox, field, fieldGroup, numberInput, select, typed } from "../parts/fields.js";
import { card } from "../parts/layout.js";
import { AUTO } from "./goal.js";

const USUAL_SECONDS = 60;
const TASKS = [
  ["", "Follow the target"],
  ["classification", "Classification"],
  ["regression", "Regression"],
];
const FAMILIES = [
  ["linear", "Linear models"],
  ["boosting", "Boosting"],
  ["forest", "Forests"],
  ["neural_network", "Neural networks"],
  ["svm", "SVMs"],
  ["neighbours", "Neighbours"],
];

export function automaticCard({ spec, draft }) {
  const earlier = spec.estimator === AUTO ? spec : {};
  const seconds = draft.bind("budget", numberInput(earlier.time_limit ?? USUAL_SECONDS));
  const task = draft.bind("task", select(TASKS, earlier.task));
  const blend = draft.bind("ensemble", checkbox(earlier.ensemble !== false));
  const boxes = FAMILIES.map(([name]) =>
    draft.bind(`families.${name}`, checkbox(earlier.families?.includes(name) ?? true, name)),
  );
  const hint = "In seconds, for the search and the final fit.";
  const element = card(
    { title: "How long to search" },
    h(
      "div.fields",
      field("Time limit", seconds, { path: "time_limit", hint }),
      field("Task", task, { path: "task" }),
    ),
    h(
      "details",
      h("summary", "Models to try"),
      fieldGroup(
        ["families", "ensemble"],
        h(
          "div.checks",
          boxes.map((box, at) => h("label", box, FAMILIES[at][1])),
          h("label", blend, "A blend of the best"),
        ),
      ),
    ),
  );

  function value() {
    const families = boxes.filter((box) => box.checked).map((box) => box.value);
    return {
      time_limit: typed(seconds),
      task: task.value || undefined,
      families: families.length < boxes.length ? families : undefined,
      ensemble: blend.checked ? undefined : false,
    };
  }

  return { element, spec: value };
}
