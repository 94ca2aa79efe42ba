// The grid: one line of values for each parameter.

import { fill, h } from "../lib/dom.js";
import { capital } from "../lib/format.js";
import { field, input, option } from "../parts/fields.js";
import { card } from "../parts/layout.js";
import { readValues, writeValues } from "./values.js";

const ABOUT = [
  "Each combination is a candidate. Write a list, or ",
  h("code", "range(1, 31, 2)"),
  ", or ",
  h("code", "logspace(-3, 3, 7)"),
  ".",
];

export class GridEditor {
  /** Until it is edited, the grid follows the server's suggestion for this data. */
  suggested = false;
  #estimator;
  #inputs = new Map();
  #rows = h("div.grid-rows");
  #choice = h("select", { "aria-label": "Parameter to add" });

  constructor() {
    const button = (label, onclick) => h("button", { type: "button", onclick }, label);
    const reset = button("Use the suggested grid", () => this.#reset());
    const adder = h(
      "div.joined",
      this.#choice,
      button("Add", () => this.#addChosen()),
    );
    this.#rows.addEventListener("input", () => (this.suggested = false));
    this.#choice.addEventListener("input", (event) => event.stopPropagation());
    this.element = card(
      { title: "Settings to try", about: ABOUT },
      h("div.stack", { "data-field": "param_grid" }, this.#rows, h("p.error", { role: "alert" })),
      h("div.actions.apart", adder, reset),
    );
  }

  /** Starts from `grid`, or else from the estimator's suggestion. */
  start(estimator, grid) {
    this.#estimator = estimator;
    this.suggested = !grid;
    this.#show(grid ?? estimator.suggested_grid);
  }

  /** Takes the suggestion as the server cut it to fit the data. */
  accept(grid) {
    if (this.suggested && JSON.stringify(grid) !== JSON.stringify(this.value())) this.#show(grid);
  }

  value() {
    return Object.fromEntries(
      [...this.#inputs].map(([name, line]) => [name, readValues(line.value)]),
    );
  }

  #show(grid) {
    this.#inputs.clear();
    fill(
      this.#rows,
      Object.entries(grid).map(([name, values]) => this.#row(name, values)),
    );
    this.#offer();
  }

  #row(name, values) {
    const line = input(writeValues(values), { class: "code" });
    const allowed = this.#parameter(name)?.allowed;
    const remove = { type: "button", "aria-label": `Remove ${name}`, title: "Remove" };
    const beside = h("button.quiet", { ...remove, onclick: () => this.#remove(name, row) }, "×");
    const hint = allowed && h("span.clipped", { title: allowed }, capital(allowed));
    const row = field(name, line, { path: `param_grid.${name}`, hint, beside });
    this.#inputs.set(name, line);
    return row;
  }

  #parameter(name) {
    return this.#estimator.parameters.find((each) => each.name === name);
  }

  #offer() {
    const unused = this.#estimator.parameters.filter(({ name }) => !this.#inputs.has(name));
    fill(
      this.#choice,
      option("", "Another parameter…"),
      unused.map(({ name }) => option(name)),
    );
  }

  #addChosen() {
    const parameter = this.#parameter(this.#choice.value);
    if (!parameter) return this.#choice.focus();
    this.#rows.append(this.#row(parameter.name, [parameter.default]));
    this.#inputs.get(parameter.name).focus();
    this.#inputs.get(parameter.name).select();
    this.#changed(this.#rows);
  }

  #remove(name, row) {
    this.#inputs.delete(name);
    row.remove();
    this.#choice.focus();
    this.#changed(this.#rows);
  }

  #reset() {
    this.start(this.#estimator);
    this.#changed(this.element);
  }

  #changed(source) {
    this.#offer();
    source.dispatchEvent(new Event("input", { bubbles: true }));
  }
}
