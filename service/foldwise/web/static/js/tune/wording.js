// The server's messages, with the form's labels in place of the API's names for fields.

/** Each field of a job that has a control, and that control's label. */
export const LABELS = {
  dataset: "Data",
  target: "Target",
  estimator: "Estimator",
  features: "Columns to learn from",
  exclude: "Columns to learn from",
  task: "Task",
  families: "Models to try",
  ensemble: "Models to try",
  param_grid: "Settings to try",
  cv: "Cross-validation",
  scoring: "Metric",
  holdout: "Hold-out",
  preprocessing: "Preprocessing",
  name: "Name",
  tags: "Tags",
  search: "Search",
  groups: "Groups",
  order_by: "Time order",
  sample_weight: "Weights",
  duplicates: "Identical rows",
  positive_label: "Positive class",
  refit_on: "Final fit",
  time_limit: "Time limit",
  fit_time_limit: "Time limit for one fit",
  seed: "Seed",
};

const PARTS = {
  n_splits: "Splits",
  n_repeats: "Repeats",
  n_iter: "Candidates to try",
  stratify: "Stratify the hold-out",
};
// The other names are plain words, which already read as their labels do.
const JARGON = /_|^(cv|scoring|holdout|exclude|stratify)$/;
// Text in single quotes or backticks is the user's own, or code, and is passed over.
const NAMES = /(?<!\w)'[^']*'|`[^`]*`|"(\w+)":|\b(?:(?:cv|holdout|search)\.)?(\w+)/g;

export function inFormWords(message) {
  const plain = message
    .replace(/\bparam_grid\.(?:\d+\.)?/g, "")
    .replaceAll('"holdout": null', '"holdout": 0')
    .replace(/\{"kind": ("\w+")\}/g, "$1");
  return plain.replace(NAMES, (text, key, word) => {
    const name = text === "holdout.size" ? "holdout" : (key ?? word);
    const label = [LABELS, PARTS].find((each) => Object.hasOwn(each, name))?.[name];
    if (!label || !(key || JARGON.test(name))) return text;
    return `“${label}”${key ? ":" : ""}`;
  });
}
