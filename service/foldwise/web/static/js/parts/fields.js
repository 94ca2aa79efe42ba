// Labelled controls, and a problem shown beside the one at fault.

import { wasAborted } from "../lib/api.js";
import { fill, h, newId } from "../lib/dom.js";
import { busy } from "./buttons.js";
import { problem, prose } from "./states.js";

/** `path` is the API's name for the field; its problems appear under the control. */
export function field(label, control, { path, hint, beside } = {}) {
  const id = (control.id = newId());
  control.setAttribute("aria-describedby", `${id}-hint ${id}-error`);
  return h(
    "div.field",
    { "data-field": path },
    h("label", { for: id }, label),
    beside ? h("div.joined", control, beside) : control,
    h("p.hint", { id: `${id}-hint` }, hint),
    h("p.error", { id: `${id}-error`, role: "alert" }),
  );
}

export function input(value, attributes) {
  const plain = { type: "text", autocomplete: "off", autocapitalize: "off", spellcheck: "false" };
  return h("input", { ...plain, value, ...attributes });
}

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

/** Shows an error in the field that it names most closely. Gives that field, if there is one. */
export function placeProblem(form, error) {
  const covers = (path) => `${error.field}.`.startsWith(`${path}.`);
  const places = [...form.querySelectorAll("[data-field]:not([hidden])")];
  // A field that holds JSON lists its keys, and they override the controls of the same name.
  const holder = places.find(({ dataset }) => dataset.holds?.split(" ").some(covers));
  const [closest] = places
    .filter(({ dataset }) => covers(dataset.field))
    .sort((a, b) => b.dataset.field.length - a.dataset.field.length);
  const found = holder ?? closest;
  return found && showProblem(found, error.message);
}

function showProblem(place, message) {
  fill(place.querySelector(":scope > .error"), prose(message));
  if (place.matches(".field")) controlOf(place).ariaInvalid = "true";
  place.closest("details")?.setAttribute("open", "");
  return place;
}

export const controlOf = (place) => place.querySelector("input, select, textarea");

/** A form that runs `submit` once at a time, and shows its failure where it belongs. */
export function form(submit, ...content) {
  const unplaced = h("div.error");
  const element = h("form.stack", { novalidate: true }, content, unplaced);

  function fail(error) {
    if (wasAborted(error)) return;
    const place = placeProblem(element, error);
    if (place) controlOf(place)?.focus();
    else fill(unplaced, problem(error.message)).scrollIntoView({ block: "nearest" });
  }

  element.addEventListener("submit", (event) => {
    event.preventDefault();
    clearProblem(element);
    busy(element, submit, fail);
  });
  return element;
}

export const submitButton = (label) => h("button.primary", { type: "submit" }, label);
