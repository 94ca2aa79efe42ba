// How candidates are scored: the splits, the hold-out and the metric.

import { fill, h } from "../lib/dom.js";
import { parseOr } from "../lib/json.js";
import { metricLabel, nameOf } from "../lib/metrics.js";
import { field, input, option, select } from "../parts/fields.js";
import { card } from "../parts/layout.js";

const KINDS = [
  ["", "Automatic"],
  ["kfold", "K-fold"],
  ["stratified_kfold", "Stratified k-fold"],
  ["repeated_kfold", "Repeated k-fold"],
  ["repeated_stratified_kfold", "Repeated stratified k-fold"],
  ["shuffle_split", "Shuffle split"],
  ["stratified_shuffle_split", "Stratified shuffle split"],
  ["leave_one_out", "Leave one out"],
  ["group_kfold", "Group k-fold"],
  ["stratified_group_kfold", "Stratified group k-fold"],
  ["leave_one_group_out", "Leave one group out"],
  ["time_series", "Time series"],
];
const METRICS = {
  classifier: [
    ...["accuracy", "balanced_accuracy", "f1", "f1_macro", "precision", "recall"],
    ...["roc_auc", "roc_auc_ovr", "average_precision", "neg_log_loss", "neg_brier_score"],
  ],
  regressor: [
    ...["r2", "neg_root_mean_squared_error", "neg_mean_squared_error", "neg_mean_absolute_error"],
    ...["neg_mean_absolute_percentage_error", "neg_median_absolute_error"],
  ],
};

/** What is not a number goes as it was typed, for the server to explain. */
export const typed = (control) => parseOr(control.value, control.value);

export const numberInput = (value) => input(String(value), { inputmode: "decimal" });

export function validationCard(spec, startingKind) {
  const earlier = spec.holdout?.dataset ?? spec.holdout?.size ?? 0.2;
  const holdout = numberInput(spec.holdout === null ? 0 : earlier);
  const splits = splitFields(spec, () => holdout.value === holdout.defaultValue);
  const metric = metricField(spec, startingKind);
  const hint = "Rows kept for a final test: a share, a count, 0, or a dataset's id.";
  const fields = [
    splits.fields,
    metric.element,
    field("Hold-out", holdout, { path: "holdout", hint }),
  ];

  function holdoutSpec() {
    if (Number(typed(holdout)) === 0) return null;
    if (holdout.value.trim().startsWith("data_")) return { dataset: holdout.value.trim() };
    const unstratified = startingKind === "classifier" && spec.holdout?.stratify === false;
    return { size: typed(holdout), stratify: unstratified ? false : undefined };
  }

  return {
    element: card({ title: "How to score them" }, h("div.fields", fields)),
    offerMetrics: metric.offer,
    spec: () => ({ cv: splits.value(), holdout: holdoutSpec(), scoring: metric.value() }),
  };
}

function splitFields(spec, sameRows) {
  const { kind: earlierKind, n_splits = 5, n_repeats = 3, ...others } = spec.cv ?? {};
  const given = earlierKind === "predefined" ? [[earlierKind, `By ${others.column}`]] : [];
  const kind = select([...KINDS, ...given], earlierKind);
  const [splits, repeats] = [numberInput(n_splits), numberInput(n_repeats)];
  const splitsField = field("Splits", splits, { path: "cv.n_splits" });
  const repeatsField = field("Repeats", repeats, { path: "cv.n_repeats" });
  const hint = "Automatic respects classes, groups and time order.";
  if (others.random_state === spec.seed) delete others.random_state; // so that it follows the seed

  function update() {
    splitsField.hidden = kind.value.startsWith("leave_one") || kind.value === "predefined";
    repeatsField.hidden = !kind.value.startsWith("repeated");
    // The server names a number of folds `cv`, and a splitter's `cv.n_splits`.
    splitsField.dataset.field = kind.value ? "cv.n_splits" : "cv";
    kindField.dataset.field = kind.value ? "cv" : "cv.kind";
  }

  function value() {
    if (!kind.value) return typed(splits);
    if (kind.value === "predefined") return spec.cv;
    return {
      kind: kind.value,
      n_splits: splitsField.hidden ? undefined : typed(splits),
      n_repeats: repeatsField.hidden ? undefined : typed(repeats),
      // Whether to shuffle was settled for the earlier hold-out.
      ...(kind.value === earlierKind && sameRows() && others),
    };
  }

  const kindField = field("Cross-validation", kind, { hint });
  kind.addEventListener("input", update);
  update();
  return { fields: [kindField, h("div.joined.even", splitsField, repeatsField)], value };
}

function metricField(spec, startingKind) {
  const entries = new Map([spec.scoring ?? []].flat().map((entry) => [nameOf(entry), entry]));
  const earlier = [...entries.keys()];
  const chooser = h("select");
  let offered;

  function offer(kind) {
    if (kind === offered) return;
    offered = kind;
    const kept = kind === startingKind ? earlier : [];
    const names = [...new Set([...METRICS[kind], ...kept])];
    fill(
      chooser,
      option("", "Automatic"),
      names.map((name) => option(name, metricLabel(name))),
    );
    chooser.value = kept[0] ?? "";
  }

  function value() {
    if (!chooser.value) return undefined;
    const names = [
      ...new Set([chooser.value, ...(offered === startingKind ? earlier.slice(1) : [])]),
    ];
    const chosen = names.map((name) => entries.get(name) ?? name);
    return chosen.length > 1 ? chosen : chosen[0];
  }

  offer(startingKind);
  const element = field("Metric", chooser, { path: "scoring", hint: "It picks the winner." });
  return { element, offer, value };
}
