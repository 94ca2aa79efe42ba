// The fields of a job that the form has no control for, as JSON.

import { h } from "../lib/dom.js";
import { isObject, parseOr } from "../lib/json.js";
import { field } from "../parts/fields.js";
import { AUTO } from "./goal.js";
import { LABELS } from "./wording.js";

const PATH = "other";
const UNSET = [null, false, [], {}].map((value) => JSON.stringify(value));
const USUAL = { select: "best", engine: "shared" };

/** The grid editor holds one grid of a named estimator. Any other grid is written here. */
export const hasPlainGrid = ({ estimator, param_grid }) =>
  isObject(param_grid) && estimator !== AUTO;

const hasControl = (name) => name !== "param_grid" && Object.hasOwn(LABELS, name);

function carried(spec) {
  const kept = ([name, value]) =>
    !UNSET.includes(JSON.stringify(value)) &&
    USUAL[name] !== value &&
    (name === "param_grid" ? !hasPlainGrid(spec) : !hasControl(name));
  const entries = Object.entries(spec).filter(kept);
  return entries.length ? JSON.stringify(Object.fromEntries(entries), null, 2) : "";
}

export function otherFields({ spec, draft }) {
  const json = draft.bind(
    PATH,
    h("textarea.code", { rows: 3, spellcheck: "false" }, carried(spec)),
  );
  const hint = [
    "Fields of a job that have no control here, such as ",
    h("code", '{"nested_cv": 3}'),
  ];
  const element = field("Other fields, as JSON", json, { path: PATH, hint });
  const parsed = () => (json.value.trim() ? parseOr(json.value, null) : {});
  const entries = () => (isObject(parsed()) ? Object.entries(parsed()) : []);
  const value = () => Object.fromEntries(entries().filter(([name]) => !hasControl(name)));
  const notePaths = () => (element.paths = [PATH, ...Object.keys(value())]);

  function faults() {
    const example = 'This is not a JSON object. Write it like {"nested_cv": 3}, or leave it empty.';
    if (!isObject(parsed())) return [{ field: PATH, detail: example }];
    const twice = entries().filter(([name]) => hasControl(name));
    return twice.map(([name]) => ({
      field: PATH,
      detail: `Take \`${name}\` out of here, and set it under “${LABELS[name]}”.`,
    }));
  }

  json.addEventListener("input", notePaths);
  notePaths();
  return {
    element,
    faults,
    spec: value,
    isEmpty: () => !json.value.trim(),
    holdsGrid: () => "param_grid" in value(),
  };
}
