// How a file was read, and correcting that: in the options, at a warning, or at a column's type.

import { address, call } from "../lib/api.js";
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
// A warning gives its cure as "set missing to -200" or "Set decimal to '.' or ','".
const ADVICE = new RegExp(`(?:[Ss]et|name them in) (${[...LABELS.keys()].join("|")})\\b`, "g");
const VALUES = /^ to ('[^']*'|(?!the |read )\S*\w)(?: or ('[^']*'|%\S*\w))?/;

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
    const { id } = await call(`datasets/${dataset.id}/reread`, { method: "POST", query });
    toast("This is a new dataset. The earlier one stays, with its jobs.");
    go(`/datasets/${id}`);
  }

  function cure([name, value]) {
    if (value == null) return action(`${LABELS.get(name)}…`, () => options.focus(name), "small");
    const settle = () => (options.set(name, value), element.requestSubmit());
    return action(`${LABELS.get(name)}: ${value}`, settle, "small");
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
    warnings: dataset.warnings.map(({ message }) =>
      notice(message, cures(message, dataset.columns).map(cure)),
    ),
    card: card({ title: "How it was read" }, readFacts(dataset), element),
    typeCell,
  };
}

/** The [option, value] pairs that a warning advises. The value is left out if it gives none. */
function cures(message, columns) {
  return [...message.matchAll(ADVICE)].flatMap((found) => {
    const [name, rest] = [found[1], message.slice(found.index + found[0].length)];
    const typed = columns.flatMap((column) => TYPES.map((type) => `${column.name}:${type}`));
    const values =
      name === "types"
        ? typed.filter((entry) => rest.startsWith(` to ${entry}`))
        : (rest.match(VALUES) ?? []).slice(1).filter(Boolean);
    return values.length
      ? values.map((value) => [name, value.replace(/^'(.*)'$/, "$1")])
      : [[name]];
  });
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
