// Uploading tables. An upload carries on when its page is left, and says how it ended.

import { call } from "../lib/api.js";
import { fill, go, h } from "../lib/dom.js";
import { dropzone } from "./dropzone.js";
import { clearProblem, form, showFailure, submitButton } from "./fields.js";
import { link } from "./layout.js";
import { OPTIONS, readingOptions } from "./reading-options.js";
import { lastingToast, problem, waiting } from "./states.js";

let underWay = 0;
addEventListener("beforeunload", (event) => underWay && event.preventDefault());

/** `query` may hold reading options to start from, and `options` to show them. */
export function uploadForm(query) {
  const given = Object.fromEntries(OPTIONS.map(([name]) => [name, query.getAll(name)]));
  const again = h("div.actions", { hidden: true }, submitButton("Read the file again"));
  const options = readingOptions(given, query.has("options"), again);
  const status = h("div.stack");
  let refused;

  async function upload(file) {
    const line = h("div", waiting(`Reading ${file.name}…`));
    const report = (content) => (line.isConnected ? fill(line, content) : lastingToast(content));
    const isAlone = () => line.isConnected && status.childElementCount === 1;
    clearProblem(element);
    status.append(line);
    underWay += 1;
    try {
      const query = { name: file.name, ...options.value() };
      const { id } = await call("datasets", { method: "POST", file, query, outlivesPage: true });
      if (isAlone()) go(`/datasets/${id}`);
      else
        report(h("div.notice.good", h("p", link(`/datasets/${id}`, file.name), " was uploaded.")));
    } catch (error) {
      [refused, again.hidden] = [file, false];
      if (isAlone()) {
        line.remove();
        showFailure(element, error);
      } else report(problem(`${file.name} was not uploaded. ${error.message}`));
    } finally {
      underWay -= 1;
    }
  }

  const zone = dropzone({
    title: "Drop a file here, or choose one",
    about: "CSV, Excel, Parquet or JSON, with one row for each example",
    multiple: true,
    onFile: upload,
  });
  const element = form(() => refused && upload(refused), zone, status, options.element);
  return element;
}
