// How a file was read, and correcting that: in the options, at a warning, or at a column's type.

import { address, post } from "../lib/api.js";
import { go, h } from "../lib/dom.js";
import { whole } from "../lib/format.js";
import { action } from "../parts/buttons.js";
import { form, select, submitButton } from "../parts/fields.js";
import { card, facts } from "../parts/layout.js";
import { OPTIONS, readingOptions } from "../parts/reading-options.js";
import { notice, toast } from "../parts/states.js";

const TYPES = ["number", "category", "boolean", "datetime", "text"];
const SEPARATORS = { ",": "Comma", ";": "Semicolon", "\t": "Tab", " ": "Spaces", "|": "Pipe" };
const LABELS = new Map(OPTIONS);

export function readingControls(dataset) {
  const label = dataset.can_reread ? "Read the file again" : "Upload it with these options";
  const options = readingOptions(dataset.options, false, h("div.actions", submitButton(label)));
  const element = form(reread, options.element);
  const retyped = new Map();

  async function reread() {
    const query = options.value();
    if (!dataset.can_reread) {
      toast("This file was not kept, so choose it again. Its options are filled in.");
      return go(address("/", { options: "", ...query }));
    }
    const { id } = await post(`datasets/${dataset.id}/reread`, null, query);
    toast("This is a new dataset. The earlier one stays, with its jobs.");
    go(`/datasets/${id}`);
  }

  /** A fix with no value leaves that to the user. */
  function fixButton({ option, value }) {
    const label = LABELS.get(option);
    if (value == null) return action(`${label}…`, () => options.focus(option), "small");
    const settle = () => (options.set(option, value), element.requestSubmit());
    return action(`${label}: ${value}`, settle, "small");
  }

  /** Several types can be changed before any is applied. */
  function typeCell({ name, type }) {
    const chooser = select(TYPES, retyped.get(name) ?? type);
    const apply = action("Apply", () => element.requestSubmit(), "primary small");
    chooser.ariaLabel = `Type of ${name}`;
    apply.hidden = !retyped.has(name);
    chooser.addEventListener("input", () => {
      retyped.set(name, chooser.value);
      options.set("types", `${name}:${chooser.value}`);
      apply.hidden = false;
    });
    return h("div.joined.type", chooser, apply);
  }

  return {
    warnings: dataset.warnings.map(({ message, fixes }) => notice(message, fixes?.map(fixButton))),
    card: card({ title: "How it was read" }, readFacts(dataset), element),
    typeCell,
  };
}

function readFacts({ read_as: read, options }) {
  const dates = Object.entries(read.date_formats ?? {});
  const given = Object.entries(options).map(
    ([name, value]) => `${LABELS.get(name)}: ${[value].flat().join(", ")}`,
  );
  return facts([
    ["Format", [read.format.toUpperCase(), read.compression && `, ${read.compression}`]],
    ["Encoding", read.encoding],
    ["Sheet", read.sheet],
    ["Separator", SEPARATORS[read.separator] ?? read.separator],
    ["Decimal mark", { ".": "Point", ",": "Comma" }[read.decimal]],
    ["Header", read.header != null && (read.header ? `Row ${read.header_row ?? 1}` : "None")],
    ["Rows skipped", read.skipped_rows?.join(", ") || null],
    ["Empty rows", read.empty_rows ? whole(read.empty_rows) : null],
    ...dates.map(([name, format]) => [`Dates in ${name}`, format]),
    ["Options given", given.join(" · ") || null],
  ]);
}
