// The grid: one line of values for each parameter.

import { button, changed, fill, h } from "../lib/dom.js";
import { capital } from "../lib/format.js";
import { field, fieldGroup, input, option } from "../parts/fields.js";
import { card } from "../parts/layout.js";
import { hasPlainGrid } from "./others.js";
import { readValues, writeValues } from "./values.js";

const ABOUT = [
  "Each combination is a candidate. Write a list, or ",
  h("code", "range(1, 31, 2)"),
  ", or ",
  h("code", "logspace(-3, 3, 7)"),
  ".",
];

const linesOf = (grid) => Object.entries(grid).map(([name, values]) => [name, writeValues(values)]);

/** Each estimator keeps its own grid in the draft. */
export class GridEditor {
  /** Until it is edited, the grid follows the server's suggestion for this data. */
  suggested = false;
  #draft;
  #earlier;
  #estimator;
  #parameters = [];
  #inputs = new Map();
  #rows = h("div.grid-rows");
  #choice = h("select", { "aria-label": "Parameter to add" });

  constructor({ spec, draft }) {
    [this.#earlier, this.#draft] = [spec, draft];
    const reset = button("Use the suggested grid", () => this.#reset());
    const adder = h(
      "div.joined",
      this.#choice,
      button("Add", () => this.#addChosen()),
    );
    this.#rows.addEventListener("input", () => this.#save());
    this.#choice.addEventListener("input", (event) => event.stopPropagation());
    this.element = card(
      { title: "Settings to try", about: ABOUT },
      fieldGroup(["param_grid"], this.#rows),
      h("div.actions.apart", adder, reset),
    );
  }

  /** Shows the estimator's grid, and offers its parameters and those of the `steps`. */
  follow(estimator, steps) {
    this.#parameters = [...estimator.parameters, ...steps];
    if (estimator === this.#estimator) return this.#offer();
    this.#estimator = estimator;
    const isEarlier = estimator.name === this.#earlier.estimator && hasPlainGrid(this.#earlier);
    this.#start(this.#draft.get(this.#draftName, isEarlier && linesOf(this.#earlier.param_grid)));
  }

  /** Takes the suggestion as the server cut it to fit the data. */
  accept(grid) {
    const differs = JSON.stringify(grid) !== JSON.stringify(this.value());
    if (this.suggested && differs) this.#show(linesOf(grid));
  }

  value() {
    return Object.fromEntries(
      [...this.#inputs].map(([name, line]) => [name, readValues(line.value)]),
    );
  }

  get #draftName() {
    return `param_grid.${this.#estimator.name}`;
  }

  #save() {
    this.suggested = false;
    this.#draft.set(
      this.#draftName,
      [...this.#inputs].map(([name, line]) => [name, line.value]),
    );
  }

  /** Starts from `lines`, or else from the estimator's suggestion. */
  #start(lines) {
    this.suggested = !lines;
    this.#show(lines || linesOf(this.#estimator.suggested_grid));
  }

  #show(lines) {
    this.#inputs.clear();
    fill(
      this.#rows,
      lines.map(([name, text]) => this.#row(name, text)),
    );
    this.#offer();
  }

  #row(name, text) {
    const line = input(text, { class: "code" });
    const allowed = this.#parameter(name)?.allowed;
    const remove = { type: "button", "aria-label": `Remove ${name}`, title: "Remove" };
    const beside = h("button.quiet", { ...remove, onclick: () => this.#remove(name, row) }, "×");
    const hint = allowed && h("span.clipped", { title: allowed }, capital(allowed));
    const row = field(name, line, { path: `param_grid.${name}`, hint, beside });
    this.#inputs.set(name, line);
    return row;
  }

  #parameter(name) {
    return this.#parameters.find((each) => each.name === name);
  }

  #offer() {
    const unused = this.#parameters.filter(({ name }) => !this.#inputs.has(name));
    fill(
      this.#choice,
      option("", "Another parameter…"),
      unused.map(({ name }) => option(name)),
    );
  }

  #addChosen() {
    const parameter = this.#parameter(this.#choice.value);
    if (!parameter) return this.#choice.focus();
    this.#rows.append(this.#row(parameter.name, writeValues([parameter.default])));
    this.#inputs.get(parameter.name).focus();
    this.#inputs.get(parameter.name).select();
    changed(this.#rows);
  }

  #remove(name, row) {
    this.#inputs.delete(name);
    row.remove();
    this.#choice.focus();
    changed(this.#rows);
  }

  #reset() {
    this.#draft.set(this.#draftName, false);
    this.#start(false);
    changed(this.element);
  }
}
