// The stable names that answer with a model.

import { call, everything, remove } from "../lib/api.js";
import { fill, h } from "../lib/dom.js";
import { action, confirmed } from "../parts/buttons.js";
import { field, form, input } from "../parts/fields.js";
import { card, link } from "../parts/layout.js";
import { toast } from "../parts/states.js";

export async function aliasCard({ id }) {
  const name = input("", { placeholder: "production", required: true });
  const list = h("div.stack");

  async function refresh() {
    const own = (await everything("aliases")).filter(({ model_id }) => model_id === id);
    fill(list, own.map(row));
  }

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
    await call(`aliases/${encodeURIComponent(wanted)}`, { method: "PUT", json: { model_id: id } });
    await refresh();
    name.value = "";
    toast(`This model now answers to ${wanted}.`);
  }

  await refresh();
  return card(
    { title: "Aliases", about: "Names that outlast any one model." },
    list,
    form(
      set,
      field("Alias", name, { path: "name", beside: h("button", { type: "submit" }, "Set") }),
    ),
  );
}
