// Waiting, nothing, notices and failure.

import { wasAborted } from "../lib/api.js";
import { button, h } from "../lib/dom.js";

const TOAST_MS = 4000;

const toasts = document.querySelector("#toasts");
let latestError;
addEventListener("hashchange", () => latestError?.remove());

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

export const retryButton = (retry) => button("Try again", retry);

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
  toasts.querySelector(".toast")?.remove();
  toasts.append(element);
  setTimeout(() => element.remove(), TOAST_MS);
}

/** Shows a notice above every page, until it is dismissed or its link is followed. */
export function lastingToast(element) {
  element.append(button("Dismiss", null, "small"));
  element.addEventListener(
    "click",
    ({ target }) => target.closest("a, button") && element.remove(),
  );
  toasts.append(element);
}

/** For a failure that has no place of its own on the page. */
export function toastError(error) {
  if (wasAborted(error)) return;
  latestError?.remove();
  lastingToast((latestError = problem(error.message)));
}
