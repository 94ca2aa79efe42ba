// A place to drop or choose a file.

import { h } from "../lib/dom.js";

export function dropzone({ title, about, onFile }) {
  const chooser = h("input.unseen", { type: "file" });
  const zone = h("label.dropzone", chooser, h("strong", title), h("span.muted", about));
  const highlight = (on) => zone.classList.toggle("over", on);

  chooser.addEventListener("change", () => {
    const [file] = chooser.files;
    chooser.value = ""; // or choosing the same file again would do nothing
    if (file) onFile(file);
  });
  zone.addEventListener("dragover", () => highlight(true));
  zone.addEventListener("dragleave", () => highlight(false));
  zone.addEventListener("drop", ({ dataTransfer }) => {
    highlight(false);
    if (dataTransfer.files.length) onFile(dataTransfer.files[0]);
  });
  return zone;
}
