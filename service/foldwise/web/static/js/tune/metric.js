// The metric that picks the winner, its arguments, and any others to report.

import { fill, h } from "../lib/dom.js";
import { capital } from "../lib/format.js";
import { metricLabel, nameOf } from "../lib/metrics.js";
import { field, input, option } from "../parts/fields.js";
import { readList, readValue, writeList, writeValue } from "./values.js";

const GROUPS = {
  Classification: [
    ...["accuracy", "balanced_accuracy", "f1", "f1_macro", "precision", "recall"],
    ...["roc_auc", "roc_auc_ovr", "average_precision", "neg_log_loss", "neg_brier_score"],
    { name: "fbeta", metric: "fbeta_score", params: { beta: 2 } },
    { name: "top_k_accuracy", metric: "top_k_accuracy_score", params: { k: 2 } },
    { name: "neg_cost", metric: "cost", params: { false_positive: 1, false_negative: 5 } },
  ],
  Regression: [
    ...["r2", "neg_root_mean_squared_error", "neg_mean_squared_error", "neg_mean_absolute_error"],
    ...["neg_mean_absolute_percentage_error", "neg_median_absolute_error"],
    { name: "neg_mean_pinball_loss", metric: "mean_pinball_loss", params: { alpha: 0.9 } },
  ],
};
const ARGUMENTS = {
  false_positive: "Cost of a false positive",
  false_negative: "Cost of a false negative",
  alpha: "Quantile",
};

export function metricFields({ spec, draft }) {
  const [first, ...rest] = [spec.scoring ?? []].flat();
  const offered = Object.values(GROUPS).flat();
  const entries = new Map([...offered, first ?? ""].map((entry) => [nameOf(entry), entry]));
  const choice = (entry) => option(nameOf(entry), metricLabel(nameOf(entry)));
  const isOffered = offered.some((entry) => nameOf(entry) === nameOf(first));
  const chooser = h(
    "select",
    option("", "Automatic"),
    first && !isOffered && choice(first),
    Object.entries(GROUPS).map(([label, group]) => h("optgroup", { label }, group.map(choice))),
  );
  const others = draft.bind("scoring.others", input(writeList(rest), { class: "code" }));
  const othersField = field("Also report", others, { hint: "Scorers, such as f1, recall" });
  const chooserField = field("Metric", chooser, { path: "scoring", hint: "It picks the winner." });
  const argumentFields = h("div.contents");
  let controls;

  function update() {
    const { params = {} } = entries.get(chooser.value) ?? {};
    const control = (name) =>
      draft.bind(`scoring.${chooser.value}.${name}`, input(writeValue(params[name])));
    controls = Object.keys(params).map((name) => [name, control(name)]);
    const argument = ([name, each]) =>
      field(ARGUMENTS[name] ?? capital(name), each, { path: `scoring.params.${name}` });
    fill(argumentFields, controls.map(argument));
    othersField.hidden = !chooser.value;
  }

  function value() {
    if (!chooser.value) return undefined;
    const entry = entries.get(chooser.value);
    const params = Object.fromEntries(
      controls.map(([name, each]) => [name, readValue(each.value)]),
    );
    const chosen = entry.metric ? { ...entry, params } : entry;
    const more = readList(others.value).filter((each) => nameOf(each) !== chooser.value);
    othersField.paths = more.map((_, at) => `scoring.${at + 1}`);
    return more.length ? [chosen, ...more] : chosen;
  }

  chooser.value = nameOf(first) ?? "";
  draft.bind("scoring", chooser).addEventListener("input", update);
  update();
  return { fields: [chooserField, argumentFields, othersField], value };
}
