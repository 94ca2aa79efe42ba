// What to predict, from which columns, and with which estimator.

import { fill, h } from "../lib/dom.js";
import { count } from "../lib/format.js";
import { field, option, select } from "../parts/fields.js";
import { card } from "../parts/layout.js";
import { prose } from "../parts/states.js";
import { featureList } from "./features.js";

const FIRST_TRY = { classifier: "LogisticRegression", regressor: "Ridge" };
const GROUPS = {
  classifier: "Classifiers: predict a class",
  regressor: "Regressors: predict a number",
};
const FEW_VALUES = 20;
const USUAL_TARGET = /^(target|label|class|y|outcome)$/i;

/** Only where the form starts. The server says whether the estimator suits the target. */
const likelyKind = ({ type, distinct }) =>
  type === "number" && distinct > FEW_VALUES ? "regressor" : "classifier";

/** `onEstimator` hears of each change of estimator. */
export function goalCard({ columns }, estimators, spec, onEstimator) {
  const usual = columns.find(({ name }) => USUAL_TARGET.test(name)) ?? columns.at(-1);
  const target = select(
    columns.map(({ name }) => name),
    spec.target ?? usual.name,
  );
  const chooser = h(
    "select",
    Object.keys(GROUPS).map((kind) => group(kind, estimators)),
  );
  const [targetHint, estimatorHint] = [h("span"), h("span")];
  const features = featureList(columns, spec.exclude, () => target.value);
  const column = () => columns[target.selectedIndex];
  const estimator = () => estimators.find(({ name }) => name === chooser.value);

  function describe() {
    const { type, distinct } = column();
    targetHint.textContent = `A ${type} column with ${count(distinct, "distinct value")}.`;
    fill(estimatorHint, prose(estimator().summary));
  }

  function choose(name) {
    chooser.value = name;
    onEstimator(estimator());
    describe();
  }

  target.addEventListener("input", () => {
    const kind = likelyKind(column());
    if (kind !== estimator().kind) choose(FIRST_TRY[kind]);
    features.update();
    describe();
  });
  chooser.addEventListener("input", () => choose(chooser.value));
  chooser.value = spec.estimator ?? FIRST_TRY[likelyKind(column())];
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
