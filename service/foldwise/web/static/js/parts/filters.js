// Names and tags: showing them, and narrowing a list by them.

import { address } from "../lib/api.js";
import { go, h } from "../lib/dom.js";
import { field, form, input } from "./fields.js";

const FILTERS = [
  ["name", "Name"],
  ["target", "Target"],
  ["tag", "Tag", "key:value"],
];

/** The filters that the address holds, as the API takes them. */
export function filtersIn(query) {
  const given = FILTERS.map(([name]) => [name, query.get(name)]);
  return Object.fromEntries(given.filter(([, value]) => value));
}

/** `path` is the list's page, and `others` the rest of its query. */
export function filterForm(path, filters, others) {
  const controls = FILTERS.map(([name, , placeholder]) => input(filters[name], { placeholder }));
  const values = () => FILTERS.map(([name], at) => [name, controls[at].value.trim() || null]);
  const fields = FILTERS.map(([, label], at) => field(label, controls[at]));
  const apply = () => go(address(path, { ...others, ...Object.fromEntries(values()) }));
  return h(
    "details",
    { open: Object.keys(filters).length > 0 },
    h("summary", "Filter"),
    form(apply, h("div.fields.compact", fields, h("button", { type: "submit" }, "Apply"))),
  );
}

/** Each leads to the list at `path`, narrowed to that tag. */
export function tagLinks(path, tags) {
  const written = Object.entries(tags).map((pair) => pair.join(":"));
  return written.map((tag) => h("a.badge", { href: `#${address(path, { tag })}` }, tag));
}
