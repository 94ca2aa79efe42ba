// What has been typed into the tune form. It lasts as long as the tab, through reloads and Back.

import { parseOr } from "../lib/json.js";

export class Draft {
  #key;
  #values;

  /** A form has one draft for each dataset, and one for each job that it starts from. */
  constructor(datasetId, jobId) {
    this.#key = `foldwise-draft ${datasetId} ${jobId ?? ""}`;
    this.#values = new Map(parseOr(sessionStorage.getItem(this.#key), null));
  }

  get isEmpty() {
    return this.#values.size === 0;
  }

  get(name, otherwise) {
    return this.#values.get(name) ?? otherwise;
  }

  set(name, value) {
    this.#values.set(name, value);
    sessionStorage.setItem(this.#key, JSON.stringify([...this.#values]));
  }

  /** Gives the control back, holding what was last typed under `name`, and saves its edits. */
  bind(name, control) {
    const property = control.type === "checkbox" ? "checked" : "value";
    control[property] = this.get(name, control[property]);
    control.addEventListener("input", () => this.set(name, control[property]));
    return control;
  }

  discard() {
    sessionStorage.removeItem(this.#key);
  }
}
