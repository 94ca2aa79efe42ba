// The pieces that pages are laid out with.

import { h } from "../lib/dom.js";
import { capital } from "../lib/format.js";

export const link = (path, ...content) => h("a", { href: `#${path}` }, content);

export const primaryLink = (path, label) => h("a.button.primary", { href: `#${path}` }, label);

export const buttonLink = (path, label) => h("a.button", { href: `#${path}` }, label);

export function pageHeader({ trail, title, badge, about, actions }) {
  return h(
    "header.page-header",
    h(
      "div",
      trail && h("nav.trail", { "aria-label": "Breadcrumb" }, trail),
      h("div.title", h("h1", title), badge),
      about && h("p.muted", about),
    ),
    actions && h("div.actions", actions),
  );
}

export function card({ title, about, actions }, ...content) {
  const heading = h("div", h("h2", title), about && h("p.muted", about));
  return h("section.card", h("header", heading, actions && h("div.actions", actions)), content);
}

/** [name, value] pairs. One with no value is left out. */
export function facts(pairs) {
  const known = pairs.filter(([, value]) => value != null && value !== false);
  return h(
    "dl.facts",
    known.map(([name, value]) => h("div", h("dt", name), h("dd", value))),
  );
}

export const statusBadge = (status) => h(`span.badge.${status}`, capital(status));
