// Downloading a script, and the tables that it takes as its arguments.

import { downloadButton } from "./buttons.js";

/** `path` is the job's or the model's. A built-in sample needs no file, unless it has a test table. */
export function scriptButtons(path, { dataset, holdout }) {
  const table = (label, id, query) =>
    downloadButton(label, `${id}.parquet`, `datasets/${id}/download`, query);
  return [
    downloadButton("Download the script", `${path.split("/").at(-1)}.py`, `${path}/script`),
    (dataset.startsWith("data_") || holdout?.dataset) && table("Download its data", dataset),
    holdout?.dataset && table("Download its test table", holdout.dataset, { like: dataset }),
  ];
}
