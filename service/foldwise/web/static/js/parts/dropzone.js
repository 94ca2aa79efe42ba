// A place to drop or choose a file.

import { h } from "../lib/dom.js";
import { toast } from "./states.js";

/** `onFile` hears of each file. Without `multiple`, several at once are refused. */
export function dropzone({ title, about, multiple, onFile }) {
  const chooser = h("input.unseen", { type: "file", multiple });
  const zone = h("label.dropzone", chooser, h("strong", title), h("span.muted", about));
  const highlight = (on) => zone.classList.toggle("over", on);

  chooser.addEventListener("change", () => {
    const files = [...chooser.files];
    chooser.value = ""; // or choosing the same file again would do nothing
    for (const file of files) onFile(file);
  });
  zone.addEventListener("dragover", () => highlight(true));
  zone.addEventListener("dragleave", () => highlight(false));
  zone.addEventListener("drop", ({ dataTransfer }) => {
    highlight(false);
    if (dataTransfer.files.length > 1 && !multiple) return toast("Drop one file at a time.");
    for (const file of dataTransfer.files) onFile(file);
  });
  return zone;
}
