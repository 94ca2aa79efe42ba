// A model on a stored dataset: retraining it, comparing it with another, and checking for drift.

import { get, post } from "../lib/api.js";
import { fill, h } from "../lib/dom.js";
import { count } from "../lib/format.js";
import { intervalText, metricLabel, scoreText } from "../lib/metrics.js";
import { scoreBars } from "../parts/bars.js";
import { startJob } from "../parts/buttons.js";
import { tableChoice, uploadedTables } from "../parts/dataset-link.js";
import { checkbox, field, form, select } from "../parts/fields.js";
import { card } from "../parts/layout.js";
import { notices } from "../parts/states.js";
import { driftReport } from "./drift.js";

/** `aliases` are all of the server's. */
export async function newDataCard(model, aliases) {
  const [uploads, { items }] = await Promise.all([
    uploadedTables(),
    get("models", { target: model.target.name }),
  ]);
  const tables = uploads.filter(({ columns }) =>
    columns.some(({ name }) => name === model.columns[0].name),
  );
  const own = model.spec.dataset;
  const dataset = select([...tables.map(tableChoice), ...(own.startsWith("data_") ? [] : [own])]);
  const describe = ({ id, name, estimator }) => {
    const names = aliases.filter(({ model_id }) => model_id === id).map((alias) => alias.name);
    return [id, [...names, name ?? estimator, id].join(" · ")];
  };
  const rivals = items.filter(({ id }) => id !== model.id);
  const rival = select(rivals.map(describe));
  const search = checkbox(true);
  const answer = h("div.answer.stack", { role: "status" });
  const path = `models/${model.id}`;
  const json = () => ({ dataset: dataset.value });
  const tasks = {
    retrain: () => startJob(`${path}/retrain`, { ...json(), search: search.checked }),
    drift: async () => driftReport(await post(`${path}/drift`, json())),
    compare: async () => comparison(await post(`${path}/compare`, json(), { with: rival.value })),
  };

  async function run({ submitter }) {
    fill(answer);
    fill(answer, await tasks[submitter?.value ?? "drift"]());
  }

  const button = (value, label) => h("button", { type: "submit", value }, label);
  const element = form(
    run,
    field("Dataset", dataset, { path: "dataset", beside: button("drift", "Check for drift") }),
    rivals.length > 0 &&
      field("Another model", rival, { path: "with", beside: button("compare", "Compare") }),
    h(
      "div.actions",
      button("retrain", "Retrain"),
      h("label.check", search, "Search the settings again"),
    ),
  );
  element.addEventListener("input", () => fill(answer));
  return card({ title: "On new data", about: "Upload it under Data first." }, element, answer);
}

function comparison({ model_ids, metric, rows, scores, difference, interval, better, warnings }) {
  const labels = ["This model", "The other"];
  const verdict = better
    ? `${labels[model_ids.indexOf(better)]} is better.`
    : "These rows cannot tell them apart.";
  const gap = `This minus the other is ${scoreText(metric, difference)} on ${count(rows, "row")}.`;
  return [
    h("strong", verdict),
    scoreBars(
      metric,
      labels.map((label, at) => ({ label, score: scores[at] })),
    ),
    h("p.hint", `${metricLabel(metric)}. ${gap} ${interval ? intervalText(metric, interval) : ""}`),
    notices(warnings),
  ];
}
