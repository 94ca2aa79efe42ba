// How candidates are scored: the splits, the hold-out and the metric.

import { fill, h } from "../lib/dom.js";
import { isNumber } from "../lib/json.js";
import { tableChoice } from "../parts/dataset-link.js";
import { field, input, numberInput, select, typed } from "../parts/fields.js";
import { card } from "../parts/layout.js";
import { metricFields } from "./metric.js";
import { readArguments, readValue, writeArguments } from "./values.js";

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
  ["predefined", "By a column of folds"],
];
const STRATIFY = [
  ["", "Automatic"],
  ["true", "Yes"],
  ["false", "No"],
];
const USUAL_HOLDOUT = 0.2;
const PERCENTAGE = /^\s*(\d*\.?\d+)\s*%\s*$/;

/** `earlierTask` is that of the job that the form starts from. */
export function validationCard(start, tables, earlierTask) {
  const parts = [
    splitFields(start),
    metricFields(start),
    holdoutFields(start, tables, earlierTask),
  ];
  const [splits, metric, holdout] = parts;
  return {
    element: card(
      { title: "How to score them" },
      parts.map(({ fields }) => h("div.fields", fields)),
    ),
    faults: holdout.faults,
    spec: () => ({ cv: splits.value(), holdout: holdout.value(), scoring: metric.value() }),
  };
}

function splitFields({ dataset, spec, draft }) {
  const { kind: earlierKind, n_splits = 5, n_repeats = 3, column, ...others } = spec.cv ?? {};
  if (others.random_state === spec.seed) delete others.random_state; // so that it follows the seed
  const names = dataset.columns.map(({ name }) => name);
  const kind = draft.bind("cv", select(KINDS, earlierKind));
  const splits = draft.bind("n_splits", numberInput(n_splits));
  const repeats = draft.bind("n_repeats", numberInput(n_repeats));
  const folds = draft.bind("cv.column", select(names, column));
  const hint = "Automatic respects classes, groups and time order.";
  const kindField = field("Cross-validation", kind, { hint });
  const [splitsField, repeatsField] = [
    field("Splits", splits),
    field("Repeats", repeats, { path: "cv.n_repeats" }),
  ];
  const foldsField = field("Fold column", folds, { path: "cv.column" });
  const argumentsSlot = h("div.contents");
  let extra;

  function update() {
    foldsField.hidden = kind.value !== "predefined";
    splitsField.hidden = kind.value.startsWith("leave_one") || !foldsField.hidden;
    repeatsField.hidden = !kind.value.startsWith("repeated");
    // The server names a number of folds `cv`, and a splitter's `cv.n_splits`.
    splitsField.paths = [kind.value ? "cv.n_splits" : "cv"];
    kindField.paths = [kind.value ? "cv" : "cv.kind"];
    const written = kind.value === earlierKind ? writeArguments(others) : "";
    extra = draft.bind(`cv.${kind.value}`, input(written, { class: "code" }));
    const example = foldsField.hidden ? "shuffle=true or test_size=0.3" : 'test=["valid"]';
    const extraField = field("Splitter arguments", extra, { hint: `Such as ${example}` });
    const notePaths = () =>
      (extraField.paths = Object.keys(readArguments(extra.value)).map((name) => `cv.${name}`));
    extra.addEventListener("input", notePaths);
    notePaths();
    fill(argumentsSlot, kind.value && extraField);
  }

  function value() {
    if (!kind.value) return typed(splits);
    return {
      ...readArguments(extra.value),
      kind: kind.value,
      n_splits: splitsField.hidden ? undefined : typed(splits),
      n_repeats: repeatsField.hidden ? undefined : typed(repeats),
      column: foldsField.hidden ? undefined : folds.value,
    };
  }

  kind.addEventListener("input", update);
  update();
  const counts = h("div.joined.even", splitsField, repeatsField, foldsField);
  return { fields: [kindField, counts, argumentsSlot], value };
}

function holdoutFields({ spec, draft }, tables, earlierTask) {
  const earlier = spec.holdout === null ? { size: 0 } : (spec.holdout ?? {});
  const isUsual =
    earlier.stratify == null || earlier.stratify === (earlierTask === "classification");
  const choices = new Map([["", "None: hold out some rows"], ...tables.map(tableChoice)]);
  if (earlier.dataset && !choices.has(earlier.dataset))
    choices.set(earlier.dataset, earlier.dataset);
  const table = draft.bind("holdout.dataset", select([...choices], earlier.dataset));
  const size = draft.bind("holdout", numberInput(earlier.size ?? USUAL_HOLDOUT));
  const stratify = draft.bind(
    "stratify",
    select(STRATIFY, isUsual ? "" : String(earlier.stratify)),
  );
  const hint = "Rows kept for a final test: a share, a count or 0.";
  const sizeField = field("Hold-out", size, { path: "holdout", hint });
  const stratifyField = field("Stratify the hold-out", stratify, { path: "holdout.stratify" });
  const tableField = field("Test table", table, { hint: "Another upload, held out whole." });

  function update() {
    sizeField.hidden = stratifyField.hidden = Boolean(table.value);
    tableField.paths = table.value ? ["holdout"] : [];
  }

  function amount() {
    const [, percent] = size.value.match(PERCENTAGE) ?? [];
    return percent ? Number(`${percent}e-2`) : readValue(size.value);
  }

  function faults() {
    const wholeTable = PERCENTAGE.test(size.value) && amount() >= 1;
    if (table.value || (isNumber(amount()) && !wholeTable)) return [];
    const detail = "Write a share such as 0.2 or 20%, a number of rows, or 0 for no hold-out.";
    return [{ field: "holdout", detail }];
  }

  function value() {
    if (table.value) return { dataset: table.value };
    if (faults().length) return undefined;
    return Number(amount()) === 0 ? null : { size: amount(), stratify: typed(stratify) };
  }

  table.addEventListener("input", update);
  update();
  return { fields: [sizeField, stratifyField, tableField], faults, value };
}
