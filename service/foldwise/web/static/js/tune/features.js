// Which columns the model learns from.

import { fill, h } from "../lib/dom.js";

/** `target` gives the target's name as it stands. */
export function featureList(columns, excluded, target) {
  const choices = new Map((excluded ?? []).map((name) => [name, false]));
  const boxes = h("div.checks");
  let skipped = new Set(); // by the server, such as ids
  const names = () => columns.map(({ name }) => name).filter((name) => name !== target());
  const ticked = (name) => choices.get(name) ?? !skipped.has(name);
  const overridden = () => names().some((name) => skipped.has(name) && ticked(name));

  function box(name) {
    const oninput = (event) => choices.set(name, event.target.checked);
    return h(
      "label",
      h("input", { type: "checkbox", value: name, checked: ticked(name), oninput }),
      name,
    );
  }

  /** The boxes are made only when shown, as a table may have thousands of columns. */
  function update() {
    if (element.open) fill(boxes, names().map(box));
  }

  function accept({ features, spec }) {
    if (overridden()) return;
    const accounted = new Set([...features, ...spec.exclude]);
    skipped = new Set(names().filter((name) => !accounted.has(name)));
    for (const each of boxes.querySelectorAll("input")) each.checked = ticked(each.value);
  }

  function spec() {
    if (overridden()) return { features: names().filter(ticked) };
    const exclude = names().filter((name) => choices.get(name) === false && !skipped.has(name));
    return exclude.length ? { exclude } : {};
  }

  const element = h(
    "details",
    { ontoggle: update },
    h("summary", "Columns to learn from"),
    h("p.muted", "Untick any that will not be known when you predict."),
    h("div.stack", { "data-field": "features" }, boxes, h("p.error", { role: "alert" })),
  );
  return { element, update, accept, spec };
}
