// Buttons that call the server.

import { call, post, request } from "../lib/api.js";
import { button, go, h, newId } from "../lib/dom.js";
import { toast, toastError } from "./states.js";

export const CSV = { format: "csv" };

const DOWNLOAD_GRACE_MS = 60_000;
const FORCIBLE = ["incompatible_model", "rollback_target"];

/** Runs `work` unless the control is at it already. It is not disabled, so it keeps the focus. */
export async function busy(control, work, onError = toastError) {
  if (control.ariaBusy) return;
  control.ariaBusy = "true";
  try {
    await work();
  } catch (error) {
    onError(error);
  } finally {
    control.ariaBusy = null;
  }
}

/** A button that is `busy` while it works. */
export const action = (label, work, look) =>
  button(label, ({ currentTarget }) => busy(currentTarget, work), look);

/** Posts a request that queues a job, and opens that job's page. */
export const startJob = async (path, json) => go(`/jobs/${(await post(path, json)).id}`);

/** A link could not carry the key. */
export function downloadButton(label, filename, path, query) {
  return action(label, async () => save(await request(path, { query }), filename));
}

/** Hands a reply's body to the browser as a download. */
export async function save(reply, filename) {
  const href = URL.createObjectURL(await reply.blob());
  h("a", { href, download: filename }).click();
  setTimeout(() => URL.revokeObjectURL(href), DOWNLOAD_GRACE_MS);
}

export function deleteButton({ noun, consequence, path, after }) {
  return action("Delete", async () => {
    if (!(await confirmed(`Delete this ${noun}?`, consequence, `Delete ${noun}`))) return;
    const send = (force) => call(path, { method: "DELETE", query: { force } });
    if (!(await forcedIfConfirmed(send, "Delete anyway"))) return;
    toast(`The ${noun} was deleted.`);
    go(after);
  });
}

/** Whether `send(force)` was done. If the server says that it takes `force`, the user is asked. */
export async function forcedIfConfirmed(send, verb) {
  try {
    await send();
  } catch (error) {
    if (!FORCIBLE.includes(error.code)) throw error;
    const reasons = error.message
      .split(/(?<=\.) /)
      .filter((sentence) => !/\bforce\b/.test(sentence));
    if (!(await confirmed(`${verb}?`, reasons.join(" "), verb))) return false;
    await send(true);
  }
  return true;
}

export function confirmed(question, consequence, verb) {
  const id = newId();
  const answer = (value) => () => dialog.close(value);
  const buttons = [button("Keep it", answer("")), button(verb, answer("yes"), "danger")];
  const dialog = h("dialog", { "aria-labelledby": id }, h("h2", { id }, question));
  dialog.append(h("p", consequence), h("div.actions", buttons));
  modal(dialog);
  return new Promise((resolve) => {
    dialog.addEventListener("close", () => resolve(dialog.returnValue === "yes"));
  });
}

/** Shows a dialog until it is closed, and gives it back. */
export function modal(dialog) {
  document.querySelector("main").append(dialog);
  dialog.addEventListener("close", () => dialog.remove());
  dialog.showModal();
  return dialog;
}
