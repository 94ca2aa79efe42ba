// The settings that most jobs leave alone.

import { ApiError } from "../lib/api.js";
import { h } from "../lib/dom.js";
import { isObject, parseOr } from "../lib/json.js";
import { field, select } from "../parts/fields.js";
import { numberInput, typed } from "./validation.js";

const SEARCHES = [
  ["grid", "Grid: every candidate"],
  ["random", "Random: a sample of them"],
  ["race", "Race: drop those that fall behind, fold by fold"],
  ["halving", "Halving: drop the weak ones early"],
  ["bayes", "Bayesian: follow the scores"],
];
const OTHER = "other";

/** `others` are the fields of an earlier job that the form has no control for. */
export function moreCard({ columns }, spec, others) {
  const names = [["", "None"], ...columns.map(({ name }) => name)];
  const [groups, order] = [select(names, spec.groups), select(names, spec.order_by)];
  const search = searchFields(spec.search);
  const seed = numberInput(spec.seed ?? 0);
  const written = Object.keys(others).length ? JSON.stringify(others, null, 2) : "";
  const json = h("textarea.code", { rows: 3, spellcheck: "false" }, written);
  const hint = [
    "Any field of a job, such as ",
    h("code", '{"nested_cv": 3}'),
    ". It overrides the form.",
  ];
  const jsonField = field("Other fields, as JSON", json, { path: OTHER, hint });
  const noteKeys = () =>
    (jsonField.dataset.holds = Object.keys(parseOr(json.value, null) ?? {}).join(" "));
  json.addEventListener("input", noteKeys);
  noteKeys();
  const element = h(
    "details.card",
    { open: "param_grid" in others },
    h("summary", "More options"),
    h(
      "div.fields",
      search.fields,
      field("Groups", groups, { path: "groups", hint: "Rows that share a value stay together." }),
      field("Time order", order, { path: "order_by", hint: "Never learn from later rows." }),
      field("Seed", seed, { path: "seed" }),
    ),
    jsonField,
  );
  return {
    element,
    spec: () => ({
      search: search.value(),
      groups: groups.value || undefined,
      order_by: order.value || undefined,
      seed: typed(seed) === 0 ? undefined : typed(seed),
      ...readOthers(json.value),
    }),
  };
}

function searchFields(earlier) {
  const kind = select(SEARCHES, earlier?.kind);
  const draws = numberInput(earlier?.n_iter ?? "");
  const drawsField = field("Candidates to try", draws, { path: "search.n_iter" });
  let edited = earlier?.n_iter != null;

  function update() {
    drawsField.hidden = !["random", "bayes", "race"].includes(kind.value);
    draws.placeholder = kind.value === "race" ? "All" : "";
    if (!edited) draws.value = kind.value === "race" ? "" : 20;
  }

  function value() {
    if (kind.value === "grid") return undefined;
    if (kind.value === "halving") return { kind: kind.value, factor: earlier?.factor ?? undefined };
    if (kind.value === "race" && !draws.value.trim()) return { kind: kind.value };
    return { kind: kind.value, n_iter: typed(draws) };
  }

  draws.addEventListener("input", () => (edited = true));
  kind.addEventListener("input", update);
  update();
  return { fields: [field("Search", kind, { path: "search" }), drawsField], value };
}

function readOthers(text) {
  const others = text.trim() ? parseOr(text, null) : {};
  if (isObject(others)) return others;
  const detail = 'This is not a JSON object. Write it like {"nested_cv": 3}, or leave it empty.';
  throw new ApiError({ detail, field: OTHER });
}
