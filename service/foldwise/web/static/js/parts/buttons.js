// Buttons that call the server.

import { remove, request } from "../lib/api.js";
import { go, h, newId } from "../lib/dom.js";
import { toast, toastError } from "./states.js";

const DOWNLOAD_GRACE_MS = 60_000;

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

export function action(label, work, look = "") {
  const button = h("button", { type: "button", class: look || null }, label);
  button.addEventListener("click", () => busy(button, work));
  return button;
}

/** A link could not carry the key. */
export function downloadButton(label, filename, path, options) {
  return action(label, async () => {
    const href = URL.createObjectURL(await (await request(path, options)).blob());
    h("a", { href, download: filename }).click();
    setTimeout(() => URL.revokeObjectURL(href), DOWNLOAD_GRACE_MS);
  });
}

export function deleteButton({ noun, consequence, path, after }) {
  return action("Delete", async () => {
    if (!(await confirmed(`Delete this ${noun}?`, consequence, `Delete ${noun}`))) return;
    await remove(path);
    toast(`The ${noun} was deleted.`);
    go(after);
  });
}

export function confirmed(question, consequence, verb) {
  const id = newId();
  const answer = (value) => ({ type: "button", onclick: () => dialog.close(value) });
  const buttons = [h("button", answer(""), "Keep it"), h("button.danger", answer("yes"), verb)];
  const dialog = h("dialog", { "aria-labelledby": id }, h("h2", { id }, question));
  dialog.append(h("p", consequence), h("div.actions", buttons));
  document.querySelector("main").append(dialog);
  dialog.showModal();
  return new Promise((resolve) => {
    dialog.addEventListener("close", () => {
      dialog.remove();
      resolve(dialog.returnValue === "yes");
    });
  });
}
