// Labelled controls, and a problem shown beside the one at fault.

import { wasAborted } from "../lib/api.js";
import { fill, h, newId } from "../lib/dom.js";
import { parseOr } from "../lib/json.js";
import { busy } from "./buttons.js";
import { problem, prose } from "./states.js";

/** `path` is the API's name for the field; its problems appear under the control. */
export function field(label, control, { path, hint, beside } = {}) {
  const id = (control.id = newId());
  control.setAttribute("aria-describedby", `${id}-hint ${id}-error`);
  const element = h(
    "div.field",
    h("label", { for: id }, label),
    beside ? h("div.joined", control, beside) : control,
    h("p.hint", { id: `${id}-hint` }, hint),
    h("p.error", { id: `${id}-error`, role: "alert" }),
  );
  return Object.assign(element, { paths: path ? [path] : [] });
}

/** Several controls, with one place for the problems of the API's `paths`. */
export function fieldGroup(paths, ...content) {
  const element = h("div.stack.field-group", content, h("p.error", { role: "alert" }));
  return Object.assign(element, { paths });
}

export function input(value, attributes) {
  const plain = { type: "text", autocomplete: "off", autocapitalize: "off", spellcheck: "false" };
  return h("input", { ...plain, value, ...attributes });
}

export const numberInput = (value, attributes) =>
  input(String(value ?? ""), { inputmode: "decimal", ...attributes });

/** Undefined if it is empty. What is not JSON goes as it was typed, for the server to explain. */
export const typed = ({ value }) =>
  value.trim() ? parseOr(value.trim().replace(/^\./, "0."), value) : undefined;

export const checkbox = (checked, value) => h("input", { type: "checkbox", checked, value });

export const option = (value, label = value) => h("option", { value }, label);

/** `choices` are values, or [value, label] pairs. */
export function select(choices, value) {
  const element = h(
    "select",
    choices.map((choice) => option(...[choice].flat())),
  );
  if (value != null) element.value = value;
  return element;
}

export function clearProblem(form) {
  for (const slot of form.querySelectorAll(".error")) fill(slot);
  for (const control of form.querySelectorAll("[aria-invalid]")) control.ariaInvalid = null;
}

/** Shows each of an error's faults in the field that it names most closely. */
export function placeProblems(form, error) {
  const shown = [...form.querySelectorAll(".field, .field-group")].filter(
    (place) => !place.closest("[hidden]"),
  );
  const named = shown.flatMap((place) => place.paths.map((path) => ({ place, path })));
  named.sort((a, b) => b.path.length - a.path.length);
  const placeOf = ({ field }) =>
    named.find(({ path }) => `${field}.`.startsWith(`${path}.`))?.place;
  const faults = Map.groupBy(error.errors ?? [{ detail: error.message }], placeOf);
  const messages = (place) => [...new Set(faults.get(place)?.map(({ detail }) => detail))];
  const places = shown.filter((place) => faults.has(place));
  for (const place of places) showProblem(place, messages(place).join(" "));
  return { places, unplaced: messages(undefined) };
}

function showProblem(place, message) {
  fill(place.querySelector(":scope > .error"), prose(message));
  if (place.matches(".field")) controlOf(place).ariaInvalid = "true";
  place.closest("details")?.setAttribute("open", "");
}

export const controlOf = (place) => place.querySelector("input, select, textarea");

/** A form that runs `submit` once at a time, and shows its failure where it belongs. */
export function form(submit, ...content) {
  const element = h("form.stack", { novalidate: true }, content, h("div.error.stack"));

  element.addEventListener("submit", (event) => {
    event.preventDefault();
    clearProblem(element);
    busy(
      element,
      () => submit(event),
      (error) => showFailure(element, error),
    );
  });
  return element;
}

/** Shows why a `form` failed, and takes the keyboard to the first field at fault. */
export function showFailure(element, error) {
  if (wasAborted(error)) return;
  const { places, unplaced } = placeProblems(element, error);
  const slot = fill(
    element.lastChild,
    unplaced.map((message) => problem(message)),
  );
  if (places.length) controlOf(places[0])?.focus();
  else slot.scrollIntoView({ block: "nearest" });
}

export const submitButton = (label) => h("button.primary", { type: "submit" }, label);
