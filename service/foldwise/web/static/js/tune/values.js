// Grid values, arguments, steps and tags, as the lines of text that a person edits.

import { isObject, parseOr } from "../lib/json.js";

const RANGE = /^(?:np\.)?(range|linspace|logspace|uniform|loguniform|randint)\s*\((.*)\)$/;
const STEP = /^(?:(\w+)\s*=\s*)?(\w+)\s*(?:\((.*)\))?$/s;
const PYTHON = new Map([
  ["None", null],
  ["True", true],
  ["False", false],
]);

/** `1, 1.0, sqrt, null, [8, 4]` is a list, and `logspace(-3, 3, 7)` a range. */
export function readValues(text) {
  const [, kind, within] = text.trim().match(RANGE) ?? [];
  if (kind) return { [kind]: readList(within) };
  // As in Python, brackets around the whole line hold the values, and are not one of them.
  return pieces(text).length === 1
    ? readList(text.trim().replace(/^\[(.*)\]$/s, "$1"))
    : readList(text);
}

export function writeValues(values) {
  if (isObject(values)) {
    const [[kind, within]] = Object.entries(values);
    return `${kind}(${writeList(within)})`;
  }
  return values.length === 1 && Array.isArray(values[0])
    ? `[${writeList(values)}]`
    : writeList(values);
}

export const readList = (text) => pieces(text).map(readValue);

export const writeList = (values) => values.map(writeValue).join(", ");

/** `shuffle=True, test_size=0.3`. */
export const readArguments = (text) => readPairs(pieces(text), "=", readValue);

export function writeArguments(given) {
  const pairs = Object.entries(given).map(([name, value]) => `${name}=${writeValue(value)}`);
  return pairs.join(", ");
}

/** `team:risk, stage:trial`. A value with a comma goes in quotes. */
export const readTags = (text) =>
  readPairs(pieces(text), ":", (value) => (value.startsWith('"') ? parseOr(value, value) : value));

export function writeTags(tags) {
  const written = (value) => (/^[\w.-]*$/.test(value) ? value : JSON.stringify(value));
  return Object.entries(tags)
    .map(([name, value]) => `${name}:${written(value)}`)
    .join(", ");
}

/** `log=FunctionTransformer(func=log1p), StandardScaler`. Unnamed, as `make_pipeline` names it. */
export function readSteps(text) {
  return pieces(text).map((piece) => {
    const [, name, estimator = piece, within = ""] = piece.match(STEP) ?? [];
    return { name: name ?? estimator.toLowerCase(), estimator, params: readArguments(within) };
  });
}

export function writeSteps(steps) {
  const write = ({ name, estimator, params }) =>
    `${name === estimator.toLowerCase() ? "" : `${name}=`}${estimator}(${writeArguments(params)})`;
  return steps.map(write).join(", ");
}

function readPairs(pairs, mark, read) {
  const split = pairs.map((pair) => pair.split(mark));
  return Object.fromEntries(
    split.map(([name, ...rest]) => [name.trim(), read(rest.join(mark).trim())]),
  );
}

export function readValue(typed) {
  const text = typed.trim();
  if (PYTHON.has(text)) return PYTHON.get(text);
  if (/^'.*'$/.test(text)) return text.slice(1, -1);
  const tuple = text.replace(/^\((.*?),?\s*\)$/, "[$1]");
  const number = tuple.replace(/^(-?)\.(?=\d)/, "$10.").replace(/^(-?\d+)\.$/, "$1.0");
  const value = parseOr(number, text);
  // JSON has no infinity, and would send 1e999 as null.
  return value === Infinity || value === -Infinity ? text : value;
}

export function writeValue(value) {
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
