// Which columns the model learns from.

import { fill, h } from "../lib/dom.js";
import { checkbox, fieldGroup } from "../parts/fields.js";

/** `target` gives the target's name as it stands. */
export function featureList({ dataset, spec, draft }, target) {
  // The job leaves columns out with `exclude`, until one that the server skips is ticked. From
  // then on it lists its `features`.
  const saved = draft.get("columns", spec);
  let listed = saved.features && new Set(saved.features);
  const excluded = new Set(saved.exclude);
  let skipped = new Set(); // by the server, such as ids
  const boxes = h("div.checks");
  const isFeature = (name) => name !== target();
  const names = () => dataset.columns.map(({ name }) => name).filter(isFeature);
  const ticked = (name) => !excluded.has(name) && (listed?.has(name) ?? !skipped.has(name));

  function tick(name, on) {
    if (on && (listed || skipped.has(name)))
      listed = new Set(names().filter((each) => each === name || ticked(each)));
    excluded[on ? "delete" : "add"](name);
    draft.set("columns", { features: listed && [...listed], exclude: [...excluded] });
  }

  function box(name) {
    const control = checkbox(ticked(name), name);
    control.addEventListener("input", () => tick(name, control.checked));
    return h("label", control, name);
  }

  /** The boxes are made only when shown, as a table may have thousands of columns. */
  function update() {
    if (element.open) fill(boxes, names().map(box));
  }

  function accept({ features }) {
    const used = new Set(features);
    skipped = new Set(names().filter((name) => !used.has(name) && !excluded.has(name)));
    for (const each of boxes.querySelectorAll("input")) each.checked = ticked(each.value);
  }

  function value() {
    if (listed) return { features: [...listed].filter(isFeature).filter(ticked) };
    const exclude = [...excluded].filter(isFeature);
    return exclude.length ? { exclude } : {};
  }

  const element = h(
    "details",
    { ontoggle: update },
    h("summary", "Columns to learn from"),
    h("p.muted", "Untick any that will not be known when you predict."),
    fieldGroup(["features", "exclude"], boxes),
  );
  return { element, update, accept, spec: value };
}
