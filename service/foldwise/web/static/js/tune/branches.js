// Preprocessing by column: branches of steps on named columns, and what becomes of the rest.

import { button, changed, fill, h } from "../lib/dom.js";
import { field, fieldGroup, input, option, select } from "../parts/fields.js";
import { readSteps, writeSteps } from "./values.js";

const REMAINDERS = [
  ["auto", "Automatic"],
  ["passthrough", "As they are"],
  ["drop", "Left out"],
];
const STEPS_EXAMPLE = "FunctionTransformer(func=log1p), StandardScaler";

export function branchesCard({ dataset, spec, draft }, estimators) {
  const earlier = spec.preprocessing === "none" ? { remainder: "passthrough" } : spec.preprocessing;
  const written = (earlier?.branches ?? []).map((each) => ({
    ...each,
    steps: writeSteps(each.steps),
  }));
  const branches = draft.get("branches", written);
  const remainder = draft.bind("remainder", select(REMAINDERS, earlier?.remainder));
  const list = h("div.stack", { oninput: () => draft.set("branches", branches) });
  const add = button("Add a branch", append);
  const show = () => fill(list, branches.map(row));

  function row(branch, at) {
    const [name, steps] = [input(branch.name), input(branch.steps, { class: "code" })];
    const columns = h(
      "select",
      { multiple: true },
      dataset.columns.map((each) => option(each.name)),
    );
    for (const each of columns.options) each.selected = branch.columns.includes(each.value);
    name.addEventListener("input", () => (branch.name = name.value));
    steps.addEventListener("input", () => (branch.steps = steps.value));
    columns.addEventListener("input", () => {
      branch.columns = [...columns.selectedOptions].map(({ value }) => value);
    });
    const path = `preprocessing.branches.${at}`;
    const beside = button("Remove", () => drop(at), "quiet");
    const hint = ["In order, such as ", h("code", STEPS_EXAMPLE)];
    return h(
      "div.fields.branch",
      field("Branch", name, { path, beside }),
      field("Columns", columns, { path: `${path}.columns` }),
      field("Steps", steps, { path: `${path}.steps`, hint }),
    );
  }

  function append() {
    branches.push({ name: `branch${branches.length + 1}`, columns: [], steps: "" });
    show().lastChild.querySelector("input").focus();
    changed(list);
  }

  function drop(at) {
    branches.splice(at, 1);
    changed(show());
    add.focus();
  }

  function preprocessing() {
    if (!branches.length && remainder.value === "auto") return undefined;
    if (!branches.length && remainder.value === "passthrough") return "none";
    return {
      branches: branches.map((each) => ({ ...each, steps: readSteps(each.steps) })),
      remainder: remainder.value,
      sparse_threshold: earlier?.sparse_threshold,
    };
  }

  /** The steps' parameters, under the names that a grid gives them. */
  function parameters() {
    const ofStep = (branch, step) =>
      (estimators.find(({ name }) => name === step.estimator)?.parameters ?? []).map((each) => ({
        ...each,
        name: `preprocessing__${branch.name}__${step.name}__${each.name}`,
      }));
    return branches.flatMap((branch) =>
      readSteps(branch.steps).flatMap((step) => ofStep(branch, step)),
    );
  }

  function faults() {
    const detail = "Choose its columns. Hold Ctrl or ⌘ to choose several.";
    const fault = (at) => ({ field: `preprocessing.branches.${at}.columns`, detail });
    return branches.flatMap(({ columns }, at) => (columns.length ? [] : fault(at)));
  }

  show();
  const element = h(
    "details.card",
    { open: preprocessing() !== undefined },
    h("summary", "Preprocessing"),
    fieldGroup(
      ["preprocessing"],
      list,
      h(
        "div.fields",
        field("Columns in no branch", remainder, { path: "preprocessing.remainder", beside: add }),
      ),
    ),
  );
  return { element, parameters, faults, spec: () => ({ preprocessing: preprocessing() }) };
}
