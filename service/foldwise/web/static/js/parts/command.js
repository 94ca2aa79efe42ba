// A command to read and copy.

import { h } from "../lib/dom.js";
import { action } from "./buttons.js";
import { toast } from "./states.js";

/** `write` gives the command as it stands; `update` shows it afresh. */
export function command(write) {
  const code = h("pre", { tabindex: 0 });
  const details = h("details", { ontoggle: update }, h("summary", "Show the command"), code);

  function update() {
    try {
      if (details.open) code.textContent = write();
    } catch (error) {
      code.textContent = `# ${error.message}`;
    }
  }

  async function copy() {
    const text = write();
    try {
      await navigator.clipboard.writeText(text);
      toast("Copied.");
    } catch {
      // Browsers keep the clipboard from pages on plain HTTP, other than on localhost.
      details.open = true;
      update();
      setTimeout(() => getSelection().selectAllChildren(code));
      toast("The command is selected. Press Ctrl+C or ⌘C to copy it.");
    }
  }

  return { button: action("Copy as curl", copy), details, update };
}
