// Uploading a table, with the options that override how it is read.

import { call } from "../lib/api.js";
import { go, h } from "../lib/dom.js";
import { dropzone } from "./dropzone.js";
import { field, form, input, submitButton } from "./fields.js";
import { waiting } from "./states.js";

const OPTIONS = [
  ["separator", "Separator", "One character, tab or space"],
  ["decimal", "Decimal mark", "A point or a comma"],
  ["encoding", "Encoding", "Such as cp1252 or shift_jis"],
  ["header", "Header", "true, false or its row number"],
  ["sheet", "Sheet", "Its name or number"],
  ["date_format", "Date format", "Such as %d/%m/%Y"],
  ["skip_rows", "Rows to skip", "Such as 2,153, or none"],
  ["missing", "Missing values", "Such as -200, one on each line"],
  ["types", "Column types", "Such as zip:category, one on each line"],
];
const REPEATED = ["missing", "types"];

export function uploadForm({ optionsOpen }) {
  let file;
  const controls = OPTIONS.map(([name]) =>
    REPEATED.includes(name) ? h("textarea", { rows: 1, spellcheck: "false" }) : input(),
  );
  const fields = OPTIONS.map(([path, label, hint], at) =>
    field(label, controls[at], { path, hint }),
  );
  const again = h("div.actions", { hidden: true }, submitButton("Read the file again"));
  const status = h("div.stack");

  function options() {
    const values = controls.map(({ value }) => value.split("\n").filter(Boolean));
    return Object.fromEntries(OPTIONS.map(([name], at) => [name, values[at]]));
  }

  async function upload() {
    if (!file) return;
    status.replaceChildren(waiting(`Reading ${file.name}…`));
    try {
      const query = { name: file.name, ...options() };
      go(`/datasets/${(await call("datasets", { method: "POST", file, query })).id}`);
    } finally {
      status.replaceChildren();
      again.hidden = false;
    }
  }

  const element = form(
    upload,
    dropzone({
      title: "Drop a file here, or choose one",
      about: "CSV, Excel, Parquet or JSON, with one row for each example",
      onFile(chosen) {
        file = chosen;
        element.requestSubmit();
      },
    }),
    status,
    h(
      "details",
      { open: optionsOpen },
      h("summary", "Reading options"),
      h("p.muted", "Whatever you leave empty is worked out from the file."),
      h("div.fields.wide", fields),
      again,
    ),
  );
  return element;
}
