// Waiting, nothing, notices and failure.

import { wasAborted } from "../lib/api.js";
import { h } from "../lib/dom.js";

const TOAST_MS = 4000;

export const waiting = (text) => h("p.waiting", { role: "status" }, h("span.spinner"), text);

export const empty = (title, text, ...next) => h("div.empty", h("h2", title), h("p", text), next);

/** The API writes code between backticks. */
export function prose(message) {
  const parts = message.split(/`([^`]+)`/);
  return parts.map((part, index) => (index % 2 ? h("code", part) : part));
}

export const notice = (message, ...next) => h("div.notice", h("p", prose(message)), next);

export const notices = (list) => (list ?? []).map(({ message }) => notice(message));

export function problem(message, ...next) {
  return h("div.notice.bad", { role: "alert" }, h("p", prose(message)), next);
}

export const retryButton = (retry) => h("button", { type: "button", onclick: retry }, "Try again");

/** Stands in for a whole page. */
export function failure(error, retry) {
  const missing = error.status === 404;
  return h(
    "div.empty.card",
    h("h1", missing ? "Not found" : "This page could not be loaded"),
    h("p", prose(error.message)),
    missing ? h("a.button", { href: "#/" }, "Back to the start") : retryButton(retry),
  );
}

export function toast(message) {
  const element = h("div.toast", message);
  document.querySelector("#toasts").replaceChildren(element);
  setTimeout(() => element.remove(), TOAST_MS);
}

/** For a failure that has no place of its own on the page. It stays until it is dismissed. */
export function toastError(error) {
  if (wasAborted(error)) return;
  const dismiss = h("button", { type: "button", onclick: () => element.remove() }, "Dismiss");
  const element = problem(error.message, dismiss);
  document.querySelector("#toasts").replaceChildren(element);
  addEventListener("hashchange", () => element.remove(), { once: true });
}
