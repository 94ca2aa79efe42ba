// Numbers, times and values as people read them.

import { isNumber, isObject } from "./json.js";

export const NONE = "–";

const WHOLE = new Intl.NumberFormat("en", { maximumFractionDigits: 0 });
const DAY = new Intl.DateTimeFormat("en-GB", { dateStyle: "medium" });
const TIME = new Intl.DateTimeFormat("en-GB", { timeStyle: "short" });

export const whole = (number) => WHOLE.format(number);

export const count = (number, noun) => `${whole(number)} ${noun}${number === 1 ? "" : "s"}`;

export const day = (iso) => DAY.format(new Date(iso));

export const time = (iso) => TIME.format(new Date(iso));

export const moment = (iso) => `${day(iso)}, ${time(iso)}`;

export const capital = (text) => text[0].toUpperCase() + text.slice(1);

export const percent = (share) => `${(share * 100).toFixed(1)}%`;

/** About four significant digits, with decimals that line up in a column of like numbers. */
export function decimal(number) {
  if (number == null) return NONE;
  const size = Math.abs(number);
  if (size >= 1000 && size < 1e12) return whole(number);
  if (size === 0 || (size >= 0.001 && size <= 1)) return (number + 0).toFixed(4);
  return number.toPrecision(4);
}

/** With the decimals that its mean is shown with. */
export function spread(std, mean) {
  const [, decimals] = decimal(mean).match(/\.(\d+)$/) ?? [];
  return decimals && std < 1000 ? std.toFixed(decimals.length) : decimal(std);
}

export function duration(seconds) {
  if (seconds == null) return NONE;
  if (seconds < 0.9995) return `${(seconds * 1000).toFixed(seconds < 0.01 ? 1 : 0)} ms`;
  if (seconds < 9.95) return `${seconds.toFixed(1)} s`;
  const rounded = Math.round(seconds);
  if (rounded < 60) return `${rounded} s`;
  if (rounded < 3600) return `${Math.floor(rounded / 60)} min ${rounded % 60} s`;
  return `${Math.floor(rounded / 3600)} h ${Math.floor((rounded % 3600) / 60)} min`;
}

export function bytes(size) {
  return size < 1e6 ? `${Math.ceil(size / 1e3)} kB` : `${(size / 1e6).toFixed(1)} MB`;
}

/** A parameter. Long fractions are rounded, and a float never looks like an integer. */
export function valueText(value) {
  if (typeof value === "string") return value;
  if (isObject(value) && value.estimator) return estimatorText(value);
  if (Array.isArray(value)) return `[${value.map(valueText).join(", ")}]`;
  if (!isNumber(value) || Number.isInteger(Number(value))) return JSON.stringify(value);
  const rounded = Number(value.toPrecision(7));
  return String(Number.isInteger(rounded) ? value : rounded);
}

function estimatorText({ estimator, params }) {
  return Object.keys(params ?? {}).length
    ? `${estimator}(${paramsText(params)})`
    : String(estimator);
}

/** A value in a column of this type, with no `.0` on a whole number and no midnight on a date. */
export function cellText(value, type) {
  if (type === "datetime")
    return String(value)
      .replace(/T00:00:00$/, "")
      .replace("T", " ");
  return isNumber(value) ? valueText(value).replace(/\.0$/, "") : valueText(value);
}

export function paramsText(params) {
  const pairs = Object.entries(params).map(([name, value]) => `${name}=${valueText(value)}`);
  return pairs.join(", ") || "defaults";
}
