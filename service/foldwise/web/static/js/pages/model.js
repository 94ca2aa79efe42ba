// One model: try it, score it, name it, take it away.

import { everything, find, get } from "../lib/api.js";
import { h } from "../lib/dom.js";
import { bytes, moment } from "../lib/format.js";
import { settingsText } from "../lib/jobs.js";
import { firstMetric, metricLabel, scoreText } from "../lib/metrics.js";
import { aliasCard } from "../model/aliases.js";
import { driftCard } from "../model/drift.js";
import { fileCard } from "../model/file.js";
import { historyCard } from "../model/history.js";
import { newDataCard } from "../model/new-data.js";
import { predictCard } from "../model/predict.js";
import { deleteButton, downloadButton } from "../parts/buttons.js";
import { datasetLink } from "../parts/dataset-link.js";
import { tagLinks } from "../parts/filters.js";
import { card, facts, link, pageHeader } from "../parts/layout.js";
import { scriptButtons } from "../parts/script.js";
import { notices } from "../parts/states.js";

export async function modelPage({ id: ref }) {
  const [model, aliases] = await Promise.all([get(`models/${ref}`), everything("aliases")]);
  const alias = aliases.find(({ name }) => name === ref);
  const [predict, history, newData, job] = await Promise.all([
    predictCard(model, ref),
    alias && historyCard(alias),
    newDataCard(model, aliases),
    find(`jobs/${model.job_id}`),
  ]);
  return [
    header(model, alias),
    notices(model.warnings),
    h(
      "div.with-aside",
      h("div.stack", predict, history, fileCard(model, ref), driftCard(ref), newData),
      h("div.stack", aliasCard(model, aliases), aboutCard(model, job)),
    ),
  ];
}

function header({ id, name, tags, estimator, target, created_at }, alias) {
  const consequence = "Requests to it will fail. Its job stays.";
  return pageHeader({
    trail: [link("/models", "Models"), h("span", id)],
    title: name ?? estimator,
    badge: [alias && h("span.badge.alias", alias.name), tagLinks("/models", tags)],
    about: [
      name && `${estimator} · `,
      "Predicts ",
      h("strong", target.name),
      ` · ${moment(created_at)}`,
    ],
    actions: [
      deleteButton({ noun: "model", consequence, path: `models/${id}`, after: "/models" }),
      downloadButton("Download the model", `${id}.joblib`, `models/${id}/download`),
    ],
  });
}

/** `job` is null if it has been deleted. */
function aboutCard(model, job) {
  const { id, spec, params, cv_score, holdout_scores, threshold, size_bytes, versions } = model;
  const metric = firstMetric(spec);
  const libraries = Object.entries(versions).map((pair) => pair.join(" "));
  return card(
    { title: "About", about: metricLabel(metric) },
    facts([
      ["Hold-out", holdout_scores && scoreText(metric, holdout_scores[metric])],
      ["Cross-validated", scoreText(metric, cv_score)],
      ["Threshold", threshold?.toString()],
    ]),
    facts([["Settings", h("code", settingsText(spec, params))]]),
    facts([["Dataset", datasetLink(spec.dataset)]]),
    job
      ? link(`/jobs/${job.id}`, "See the job that made it")
      : h("p.muted", "Its job was deleted."),
    h("div.actions.wide", scriptButtons(`models/${id}`, spec)),
    h(
      "p.hint",
      `The model is a ${bytes(size_bytes)} scikit-learn pipeline, made with ${libraries.join(", ")}.`,
    ),
  );
}
