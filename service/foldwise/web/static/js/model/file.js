// Scoring a model on a file, or predicting for one.

import { call, request, wasAborted } from "../lib/api.js";
import { fill, h, styled } from "../lib/dom.js";
import { count, decimal, whole } from "../lib/format.js";
import { direction, metricName, scoreText } from "../lib/metrics.js";
import { action, save } from "../parts/buttons.js";
import { dropzone } from "../parts/dropzone.js";
import { field, input } from "../parts/fields.js";
import { card, facts } from "../parts/layout.js";
import { notice, notices, problem, waiting } from "../parts/states.js";
import { local, numberColumn, pagedTable, table } from "../parts/table.js";
import { movedNotice } from "./predict.js";

const MOST_CONFUSED = 30;

/** `ref` is the id or alias that the page was opened by. */
export function fileCard(model, ref) {
  const answer = h("div.answer.stack");
  const keep = input("", { placeholder: "Such as an id" });
  const kept = () =>
    keep.value
      .split(",")
      .map((name) => name.trim())
      .filter(Boolean);
  let latest;

  async function score(file) {
    latest = file;
    fill(answer, waiting(`Scoring ${file.name}…`));
    const content = await read(file).catch((error) => !wasAborted(error) && problem(error.message));
    if (latest === file) fill(answer, content);
  }

  async function read(file) {
    const predict = (keep) =>
      request(`models/${ref}/predict`, { method: "POST", file, query: { format: "csv", keep } });
    const scored = async (reply) => [movedNotice(model, ref, reply.model_id), await report(reply)];

    async function unscored(error) {
      if (error.status !== 422) throw error;
      const { body, headers } = await predict(); // raises if predicting fails too
      await body.cancel();
      return [
        movedNotice(model, ref, headers.get("Foldwise-Model")),
        notices(JSON.parse(headers.get("Foldwise-Warnings"))),
        notice(`It cannot be scored, but its predictions are ready. ${error.message}`),
      ];
    }

    const content = await call(`models/${ref}/score`, { method: "POST", file }).then(
      scored,
      unscored,
    );
    const beside = action("Download predictions", async () =>
      save(await predict(kept()), "predictions.csv"),
    );
    const hint = "They are copied from the file, beside each prediction.";
    return [h("strong", file.name), content, field("Columns to keep", keep, { hint, beside })];
  }

  const about = [
    "With a ",
    h("strong", model.target.name),
    " column it is scored. With or without, you get predictions.",
  ];
  const zone = dropzone({ title: "Drop a file here, or choose one", about, onFile: score });
  return card({ title: "Score a file" }, zone, answer);
}

async function report({ rows, scores, per_class, confusion_matrix, warnings }) {
  const figure = ([name, score]) => [
    metricName(name),
    [scoreText(name, score), h("small", direction(name))],
  ];
  return [
    notices(warnings),
    facts([["Scored", count(rows, "row")], ...Object.entries(scores).map(figure)]),
    per_class && (await classTable(per_class)),
    confusion_matrix?.labels.length <= MOST_CONFUSED && confusion(confusion_matrix),
  ];
}

function classTable(classes) {
  const columns = [
    { title: "Class", cell: ({ label }) => h("strong", String(label)) },
    numberColumn("Precision", "precision", decimal),
    numberColumn("Recall", "recall", decimal),
    numberColumn("F1", "f1", decimal),
    numberColumn("Rows", "support", whole),
  ];
  return pagedTable({ label: "Classes", columns, source: local(classes), size: 10 });
}

function confusion({ labels, counts }) {
  const totals = counts.map((row) => row.reduce((sum, each) => sum + each, 0));
  const shaded = (actual, predicted) => {
    const rows = counts[actual][predicted];
    return styled(h("span", whole(rows)), { share: rows / (totals[actual] || 1) });
  };
  const columns = [
    { title: "Actual ↓  Predicted →", cell: (actual) => h("strong", String(labels[actual])) },
    ...labels.map((label, at) => ({ title: String(label), cell: (actual) => shaded(actual, at) })),
  ];
  return h("div.confusion", table("Confusion matrix", columns, [...labels.keys()]));
}
