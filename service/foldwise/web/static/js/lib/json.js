// JSON that keeps `1.0` apart from `1`, and keeps every digit of a large integer.

/** A number that JavaScript would write differently from its source. */
class Exact extends Number {
  constructor(source) {
    super(source);
    this.source = source;
  }

  toString() {
    return this.source;
  }

  toJSON() {
    return JSON.rawJSON(this.source);
  }
}

function revive(key, value, context) {
  const altered = Number.isInteger(value) && context.source !== String(value);
  return altered ? new Exact(context.source) : value;
}

/** The result goes back through `JSON.stringify` as it came. */
export const parse = (text) => JSON.parse(text, revive);

export const isNumber = (value) => typeof value === "number" || value instanceof Exact;

export const isObject = (value) =>
  typeof value === "object" && value !== null && !Array.isArray(value) && !isNumber(value);

/** The value that the text spells, or `otherwise` if it is not JSON. */
export function parseOr(text, otherwise) {
  try {
    return parse(text);
  } catch {
    return otherwise;
  }
}
