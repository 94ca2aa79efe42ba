// The stable names that answer with a model.

import { call, everything, remove } from "../lib/api.js";
import { fill, h } from "../lib/dom.js";
import { action, confirmed, forcedIfConfirmed } from "../parts/buttons.js";
import { field, form, input } from "../parts/fields.js";
import { card, link } from "../parts/layout.js";
import { toast } from "../parts/states.js";

/** `aliases` are all of the server's, as the page found them. */
export function aliasCard({ id }, aliases) {
  const name = input("", { placeholder: "production", required: true });
  const list = h("div.stack");

  const show = (all) => fill(list, all.filter(({ model_id }) => model_id === id).map(row));
  const refresh = async () => show(await everything("aliases"));

  function row(alias) {
    const button = action("Remove", () => drop(alias.name), "quiet small");
    button.ariaLabel = `Remove ${alias.name}`;
    return h(
      "div.actions.apart",
      link(`/models/${alias.name}`, h("code", `/models/${alias.name}`)),
      button,
    );
  }

  async function drop(alias) {
    const consequence = `Requests to /models/${alias} will fail.`;
    if (!(await confirmed("Remove this alias?", consequence, "Remove alias"))) return;
    await remove(`aliases/${alias}`);
    await refresh();
    name.focus();
  }

  async function set() {
    const wanted = name.value.trim();
    if (!wanted) return name.focus();
    const taken = (await everything("aliases")).find((each) => each.name === wanted);
    if (taken && taken.model_id !== id) {
      const consequence = `${taken.model_id} answers to ${wanted} now. This model will instead.`;
      if (!(await confirmed("Move this alias?", consequence, "Move alias"))) return;
    }
    // The user agreed to move it from the model that it named then, and from no other.
    const headers = taken && { "If-Match": `"${taken.model_id}"` };
    const path = `aliases/${encodeURIComponent(wanted)}`;
    const send = (force) => call(path, { method: "PUT", headers, json: { model_id: id, force } });
    if (!(await forcedIfConfirmed(send, "Move it anyway"))) return;
    await refresh();
    name.value = "";
    toast(`This model now answers to ${wanted}.`);
  }

  show(aliases);
  return card(
    { title: "Aliases", about: "Names that outlast any one model. Open one for its history." },
    list,
    form(
      set,
      field("Alias", name, { path: "name", beside: h("button", { type: "submit" }, "Set") }),
    ),
  );
}
