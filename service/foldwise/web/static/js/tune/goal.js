// What to predict, from which columns, and with which estimator.

import { fill, h } from "../lib/dom.js";
import { count } from "../lib/format.js";
import { field, option, select } from "../parts/fields.js";
import { card } from "../parts/layout.js";
import { prose } from "../parts/states.js";
import { featureList } from "./features.js";

export const AUTO = "auto";

const AUTOMATIC = {
  name: AUTO,
  summary: "Tries several kinds of model, and blends the best if that scores higher.",
  parameters: [],
  suggested_grid: {},
};
const GROUPS = {
  classifier: "Classifiers: predict a class",
  regressor: "Regressors: predict a number",
};
const USUAL_TARGET = /^(target|label|class|y|outcome)$/i;

export function goalCard(start, estimators) {
  const { dataset, spec, draft } = start;
  const names = dataset.columns.map(({ name }) => name);
  const usual = names.find((name) => USUAL_TARGET.test(name)) ?? names.at(-1);
  const target = draft.bind("target", select(names, spec.target ?? usual));
  const groups = Object.keys(GROUPS).map((kind) => group(kind, estimators));
  const chooser = h("select", option(AUTO, "Automatic: the best it can find"), groups);
  const [targetHint, estimatorHint] = [h("span"), h("span")];
  const features = featureList(start, () => target.value);
  const estimator = () => estimators.find(({ name }) => name === chooser.value) ?? AUTOMATIC;

  function describe() {
    const { type, distinct } = dataset.columns[target.selectedIndex];
    targetHint.textContent = `A ${type} column with ${count(distinct, "distinct value")}.`;
    fill(estimatorHint, prose(estimator().summary));
  }

  chooser.value = spec.estimator ?? AUTO;
  draft.bind("estimator", chooser);
  target.addEventListener("input", features.update);
  for (const control of [target, chooser]) control.addEventListener("input", describe);
  describe();
  const fields = [
    field("Target", target, { path: "target", hint: targetHint }),
    field("Estimator", chooser, { path: "estimator", hint: estimatorHint }),
  ];
  return {
    element: card({ title: "What to predict" }, h("div.fields", fields), features.element),
    estimator,
    spec: () => ({ target: target.value, estimator: chooser.value, ...features.spec() }),
    features,
  };
}

function group(kind, estimators) {
  const names = estimators.filter((each) => each.kind === kind).map(({ name }) => name);
  return h(
    "optgroup",
    { label: GROUPS[kind] },
    names.sort().map((name) => option(name)),
  );
}
