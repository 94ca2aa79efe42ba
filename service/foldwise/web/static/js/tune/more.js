// The settings that most jobs leave alone.

import { h } from "../lib/dom.js";
import { field, input, numberInput, select, typed } from "../parts/fields.js";
import { AUTO } from "./goal.js";
import { readTags, readValue, writeTags, writeValue } from "./values.js";
import { LABELS } from "./wording.js";

const SEARCHES = [
  ["grid", "Grid: every candidate"],
  ["random", "Random: a sample of them"],
  ["race", "Race: drop those that fall behind, fold by fold"],
  ["halving", "Halving: drop the weak ones early"],
  ["bayes", "Bayesian: follow the scores"],
];
const DUPLICATES = [
  ["", "Automatic"],
  ["together", "Keep them on one side of a split"],
  ["apart", "Split them like any others"],
];
const REFITS = [
  ["", "Automatic"],
  ["train", "On the training rows"],
  ["all", "On the hold-out too"],
];
const USUAL_DRAWS = 20;

/** `others` holds the fields that have no control. */
export function moreCard(start, others) {
  const { dataset, spec, draft } = start;
  const columns = [["", "None"], ...dataset.columns.map(({ name }) => name)];
  const inTimeOrder = spec.order_by != null || spec.cv?.kind === "time_series";
  const refit = spec.refit_on === (inTimeOrder ? "all" : "train") ? "" : spec.refit_on;
  const label = spec.positive_label == null ? "" : writeValue(spec.positive_label);

  /** An empty control leaves its field to the server. */
  function setting(path, control, { hint, read = String } = {}) {
    const element = field(LABELS[path], draft.bind(path, control), { path, hint });
    const isSet = () => control.value.trim() && !element.hidden;
    return { element, spec: () => (isSet() ? { [path]: read(control.value) } : {}) };
  }

  const seconds = { hint: "In seconds.", read: readValue };
  const search = searchFields(start);
  const limit = setting(
    "time_limit",
    numberInput(spec.estimator === AUTO ? "" : spec.time_limit),
    seconds,
  );
  const settings = [
    setting("name", input(spec.name), { hint: "To find the job and its model by." }),
    setting("tags", input(writeTags(spec.tags ?? {})), {
      hint: "Such as team:risk, stage:trial",
      read: readTags,
    }),
    search,
    setting("groups", select(columns, spec.groups), {
      hint: "Rows that share a value stay together.",
    }),
    setting("order_by", select(columns, spec.order_by), { hint: "Never learn from later rows." }),
    setting("sample_weight", select(columns, spec.sample_weight)),
    setting("duplicates", select(DUPLICATES, spec.duplicates)),
    setting("positive_label", input(label), {
      hint: "The class that F1 and costs mean.",
      read: readValue,
    }),
    setting("refit_on", select(REFITS, refit)),
    limit,
    setting("fit_time_limit", numberInput(spec.fit_time_limit), seconds),
    setting("seed", numberInput(spec.seed || "", { placeholder: 0 }), { read: readValue }),
  ];
  return {
    element: h(
      "details.card",
      { open: !others.isEmpty() },
      h("summary", "More options"),
      h(
        "div.fields",
        settings.map(({ element }) => element),
      ),
      others.element,
    ),
    showSearch(shown) {
      limit.element.hidden = !shown;
      search.show(shown);
    },
    spec: () => Object.assign({}, ...settings.map((each) => each.spec())),
  };
}

function searchFields({ spec: { search: earlier }, draft }) {
  const kind = draft.bind("search", select(SEARCHES, earlier?.kind));
  const draws = draft.bind("n_iter", numberInput(earlier?.n_iter));
  const factor = draft.bind("factor", numberInput(earlier?.factor, { placeholder: 3 }));
  const kindField = field("Search", kind, { path: "search" });
  const drawsField = field("Candidates to try", draws, { path: "search.n_iter" });
  const factorField = field("Halving factor", factor, { path: "search.factor" });

  function show(shown) {
    kindField.hidden = !shown;
    drawsField.hidden = !shown || !["random", "bayes", "race"].includes(kind.value);
    factorField.hidden = !shown || kind.value !== "halving";
    draws.placeholder = kind.value === "race" ? "All" : USUAL_DRAWS;
  }

  function search() {
    if (kindField.hidden || kind.value === "grid") return undefined;
    if (kind.value === "halving") return { kind: kind.value, factor: typed(factor) };
    const usual = kind.value === "race" ? undefined : USUAL_DRAWS;
    return { kind: kind.value, n_iter: typed(draws) ?? usual };
  }

  return {
    element: [kindField, drawsField, factorField],
    show,
    spec: () => ({ search: search() }),
  };
}
