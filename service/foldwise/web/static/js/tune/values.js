// The values of one grid parameter, as the line of text that a person edits.

import { isObject, parseOr } from "../lib/json.js";

const CALL = /^(range|linspace|logspace|uniform|loguniform|randint)\s*\((.*)\)$/;
const PYTHON = new Map([
  ["None", null],
  ["True", true],
  ["False", false],
]);

/** `1, 1.0, sqrt, null, [8, 4]` is a list, and `logspace(-3, 3, 7)` a range. */
export function readValues(text) {
  const [, kind, within] = text.trim().match(CALL) ?? [];
  return kind ? { [kind]: readList(within) } : readList(text);
}

export function writeValues(values) {
  if (!isObject(values)) return values.map(writeValue).join(", ");
  const [[kind, within]] = Object.entries(values);
  return `${kind}(${writeValues(within)})`;
}

const readList = (text) => pieces(text).map(readValue);

function readValue(text) {
  if (PYTHON.has(text)) return PYTHON.get(text);
  if (/^'.*'$/.test(text)) return text.slice(1, -1);
  const tuple = text.replace(/^\((.*?),?\s*\)$/, "[$1]");
  const number = tuple.replace(/^(-?)\.(?=\d)/, "$10.").replace(/^(-?\d+)\.$/, "$1.0");
  const value = parseOr(number, text);
  // JSON has no infinity, and would send 1e999 as null.
  return value === Infinity || value === -Infinity ? text : value;
}

function writeValue(value) {
  const bare = typeof value === "string" && /^[\w-]+$/.test(value) && readValue(value) === value;
  return bare ? value : JSON.stringify(value);
}

/** Splits at the commas that are outside quotes and brackets. */
function pieces(text) {
  const found = [""];
  let depth = 0;
  for (const [token] of text.matchAll(/"(?:[^"\\]|\\.)*"|'[^']*'|./gs)) {
    if ("[{(".includes(token)) depth += 1;
    if ("]})".includes(token)) depth -= 1;
    if (token === "," && depth === 0) found.push("");
    else found[found.length - 1] += token;
  }
  return found.map((piece) => piece.trim()).filter(Boolean);
}
