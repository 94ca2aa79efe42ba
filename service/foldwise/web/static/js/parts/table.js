// Tables. A column is { title, cell(item), numeric, sortBy, descending }, where `sortBy` is the
// name that the API sorts by, or else a function of an item.

import { everything, get, wasAborted } from "../lib/api.js";
import { button, fill, h } from "../lib/dom.js";
import { pause } from "../lib/events.js";
import { whole } from "../lib/format.js";
import { isNumber } from "../lib/json.js";
import { problem, retryButton } from "./states.js";

const TEXT_ORDER = new Intl.Collator("en", { numeric: true });
const REFRESH_MS = 2000;

/** A list of the API. Only the page on show is fetched, until a sort here needs the rest. */
export function remote(path, query) {
  return {
    slice: (offset, limit) => get(path, { ...query, offset, limit }),
    all: () => everything(path, query),
    by: (sort, descending) => remote(path, { ...query, sort, order: descending ? "desc" : "asc" }),
  };
}

export function local(items) {
  return {
    slice: (offset, limit) => ({ items: items.slice(offset, offset + limit), total: items.length }),
    all: () => items,
  };
}

/** A column of the numbers under `key`, which `text` writes. It can be sorted. */
export function numberColumn(title, key, text) {
  return { title, numeric: true, cell: (item) => text(item[key]), sortBy: (item) => item[key] };
}

/** A column of buttons, whose title is only for screen readers. */
export const buttonColumn = (title, cell) => ({
  title: h("span.unseen", title),
  numeric: true,
  cell,
});

export function table(label, columns, items) {
  return frame(
    label,
    columns.map((column) => heading(column, column.title)),
    rows(columns, items),
  );
}

function frame(label, headings, body) {
  const element = h("table", { "aria-label": label }, h("thead", h("tr", headings)), body);
  return h("div.scroller", { tabindex: 0, role: "group", "aria-label": label }, element);
}

const align = (column) => (column.numeric ? "numeric" : null);

const heading = (column, content) => h("th", { scope: "col", class: align(column) }, content);

function rows(columns, items, body = h("tbody")) {
  const cells = (item) => columns.map((each) => h("td", { class: align(each) }, each.cell(item)));
  return fill(
    body,
    items.map((item) => h("tr", cells(item))),
  );
}

/** Numbers come before text, and what is missing comes last in either direction. */
function sorted(items, { column, descending }) {
  const compare = ([a], [b]) => {
    if (a == null || b == null) return (a == null) - (b == null);
    if (isNumber(a) !== isNumber(b)) return isNumber(b) - isNumber(a);
    return (descending ? -1 : 1) * (isNumber(a) ? a - b : TEXT_ORDER.compare(a, b));
  };
  const keyed = items.map((item) => [column.sortBy(item), item]);
  return keyed.sort(compare).map(([, item]) => item);
}

/** Shows one page of a source at a time, so a long list costs the browser no more than a short. */
class PagedTable {
  #offset = 0;
  #total = 0;
  #turn = 0;
  #order = null;
  #all = null;
  #shown = null;
  #body = h("tbody");
  #range = h("span", { role: "status" });
  #trouble = h("div.error");

  constructor({ label, columns, source, size = 20, nothing }) {
    Object.assign(this, { label, columns, source, size, nothing });
    this.headings = columns.map((column) => heading(column, this.#title(column)));
    this.back = this.#stepButton("Previous", -size);
    this.on = this.#stepButton("Next", size);
    this.pager = h("div.pager", this.#range, this.back, this.on);
    const scroller = frame(label, this.headings, this.#body);
    this.element = h("div.paged", scroller, this.#trouble, this.pager, nothing);
  }

  /** Shows the page and order that this entry of the browser's history was left at. */
  resume(startAt) {
    const first = startAt - (startAt % this.size);
    const { offset = first, sort, descending } = history.state?.[this.label] ?? {};
    const column = this.columns[sort];
    return this.show(offset, column ? { column, descending } : null);
  }

  async keepFresh(signal) {
    for (await pause(REFRESH_MS); !signal.aborted; await pause(REFRESH_MS)) {
      // If the server is away, the rows stay and the next round tries again.
      const isIdle = !document.hidden && !this.element.ariaBusy;
      if (isIdle) await this.show(this.#offset, this.#order).catch(() => {});
    }
  }

  async show(offset, order) {
    const turn = ++this.#turn;
    const source = order ? (order.source ??= await this.#sorted(order)) : this.source;
    const { items, total } = await source.slice(offset, this.size);
    if (turn !== this.#turn) return total;
    if (offset > 0 && offset >= total) return this.show(0, order); // the list has shrunk
    [this.#offset, this.#order, this.#total] = [offset, order, total];
    this.#fill(items);
    this.#mark(items.length);
    return total;
  }

  /** Leaves unchanged rows alone, and keeps the keyboard on its link. */
  #fill(items) {
    const text = JSON.stringify(items);
    if (text === this.#shown) return;
    this.#shown = text;
    const focused = this.#body.querySelector("a:focus")?.href;
    const links = rows(this.columns, items, this.#body).querySelectorAll("a");
    [...links].find(({ href }) => href === focused)?.focus({ preventScroll: true });
  }

  async #sorted(order) {
    const { sortBy } = order.column;
    if (typeof sortBy === "string") return this.source.by(sortBy, order.descending);
    this.#all ??= await this.source.all();
    return local(sorted(this.#all, order));
  }

  async #move(offset, order) {
    this.element.ariaBusy = "true";
    fill(this.#trouble);
    try {
      await this.show(offset, order);
      const place = {
        offset,
        sort: this.columns.indexOf(order?.column),
        descending: order?.descending,
      };
      history.replaceState({ ...history.state, [this.label]: place }, "");
    } catch (error) {
      const retry = retryButton(() => this.#move(offset, order));
      if (!wasAborted(error)) fill(this.#trouble, problem(error.message, retry));
    }
    this.element.ariaBusy = null;
  }

  #title(column) {
    if (!column.sortBy) return column.title;
    const onclick = () => {
      const again = this.#order?.column === column;
      this.#move(0, { column, descending: again ? !this.#order.descending : column.descending });
    };
    return button(column.title, onclick, "sort");
  }

  #stepButton(label, step) {
    const onclick = () => {
      const offset = this.#offset + step;
      if (offset >= 0 && offset < this.#total) this.#move(offset, this.#order);
    };
    return button(label, onclick, "small");
  }

  #mark(shown) {
    const [first, last] = [this.#offset + 1, this.#offset + shown];
    this.#range.textContent = `${whole(first)}–${whole(last)} of ${whole(this.#total)}`;
    this.element.firstChild.hidden = !this.#total;
    if (this.nothing) this.nothing.hidden = this.#total > 0;
    this.pager.hidden = first === 1 && last >= this.#total;
    this.back.ariaDisabled = String(first === 1);
    this.on.ariaDisabled = String(last >= this.#total);
    const way = this.#order?.descending ? "descending" : "ascending";
    this.headings.forEach((element, index) => {
      element.ariaSort = this.columns[index] === this.#order?.column ? way : null;
    });
  }
}

/**
 * The table with a page loaded. An empty list gives `nothing` if there is one, and else null.
 * With `freshUntil`, a signal, the page on show follows the server. `startAt` is the position of an
 * item whose page to open at.
 */
export async function pagedTable({ freshUntil, startAt = 0, ...options }) {
  const paged = new PagedTable(options);
  const total = await paged.resume(startAt);
  if (freshUntil) paged.keepFresh(freshUntil);
  return total || options.nothing ? paged.element : null;
}
