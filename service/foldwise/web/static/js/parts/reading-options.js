// The options that override how a file is read.

import { h } from "../lib/dom.js";
import { field, input } from "./fields.js";

export const OPTIONS = [
  ["separator", "Separator", "One character, tab or space"],
  ["decimal", "Decimal mark", "A point or a comma"],
  ["encoding", "Encoding", "Such as cp1252 or shift_jis"],
  ["header", "Header", "true, false or its row number"],
  ["sheet", "Sheet", "Its name or number"],
  ["date_format", "Date format", "Such as %d/%m/%Y"],
  ["latest_year", "Latest two-digit year", "With 2030, 55 is 1955"],
  ["skip_rows", "Rows to skip", "Such as 2,153, or none"],
  ["missing", "Missing values", "Such as -200, one on each line"],
  ["types", "Column types", "Such as zip:category, one on each line"],
];
const REPEATED = ["missing", "types"];

/** `given` has the options to start from, and `buttons` go under the fields. */
export function readingOptions(given, open, buttons) {
  function control(name) {
    const text = [given[name] ?? []].flat().join("\n");
    return REPEATED.includes(name)
      ? h("textarea", { rows: 1, spellcheck: "false" }, text)
      : input(text);
  }

  const controls = new Map(OPTIONS.map(([name]) => [name, control(name)]));
  const lines = (name) => controls.get(name).value.split("\n").filter(Boolean);
  const element = h(
    "details",
    { open },
    h("summary", "Reading options"),
    h("p.muted", "Whatever you leave empty is worked out from the file."),
    h(
      "div.fields.wide",
      OPTIONS.map(([path, label, hint]) => field(label, controls.get(path), { path, hint })),
    ),
    buttons,
  );

  /** Replaces an option, or adds to one that repeats. A column has one type. */
  function set(name, value) {
    const subject = (line) =>
      name === "types" ? line.replace(/:\w+$/, "") : line.replace(/^!/, "");
    const others = REPEATED.includes(name)
      ? lines(name).filter((line) => subject(line) !== subject(value))
      : [];
    controls.get(name).value = [...others, value].join("\n");
  }

  return {
    element,
    set,
    value: () => Object.fromEntries(OPTIONS.map(([name]) => [name, lines(name)])),
    focus(name) {
      element.open = true;
      controls.get(name).focus();
    },
  };
}
