// The models that an alias has named, and going back.

import { post } from "../lib/api.js";
import { h, reload } from "../lib/dom.js";
import { moment } from "../lib/format.js";
import { action, confirmed } from "../parts/buttons.js";
import { card, link } from "../parts/layout.js";
import { toast } from "../parts/states.js";
import { local, pagedTable } from "../parts/table.js";

const COLUMNS = [
  { title: "Model", cell: ({ model_id }) => link(`/models/${model_id}`, h("code", model_id)) },
  { title: "How", cell: ({ is_rollback }) => (is_rollback ? "Rolled back" : "Set") },
  { title: "From", numeric: true, cell: ({ changed_at }) => moment(changed_at) },
];

export async function historyCard({ name, model_id, history }) {
  async function rollBack() {
    const consequence = `The model before ${model_id} will answer to ${name}.`;
    if (!(await confirmed("Roll this alias back?", consequence, "Roll alias back"))) return;
    // Naming the model to leave lets a second rollback go further, but never past one not seen here.
    const alias = await post(`aliases/${name}/rollback`, null, { from_model: model_id });
    toast(`${alias.model_id} now answers to ${name}.`);
    reload();
  }

  return card(
    {
      title: `History of ${name}`,
      about: "Newest first.",
      actions: history.length > 1 && action("Roll back", rollBack),
    },
    await pagedTable({ label: "History", columns: COLUMNS, source: local(history), size: 5 }),
  );
}
