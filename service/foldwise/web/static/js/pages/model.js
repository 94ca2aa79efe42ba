// One model: try it, score it, name it, take it away.

import { get } from "../lib/api.js";
import { h } from "../lib/dom.js";
import { bytes, moment, paramsText } from "../lib/format.js";
import { firstMetric, metricLabel, scoreText } from "../lib/metrics.js";
import { aliasCard } from "../model/aliases.js";
import { fileCard } from "../model/file.js";
import { predictCard } from "../model/predict.js";
import { deleteButton, downloadButton } from "../parts/buttons.js";
import { datasetLink } from "../parts/dataset-link.js";
import { card, facts, link, pageHeader } from "../parts/layout.js";
import { notices } from "../parts/states.js";

export async function modelPage({ id: ref }) {
  const model = await get(`models/${ref}`);
  const [predict, aliases] = await Promise.all([predictCard(model, ref), aliasCard(model)]);
  return [
    header(model),
    notices(model.warnings),
    h(
      "div.with-aside",
      h("div.stack", predict, fileCard(model)),
      h("div.stack", aliases, aboutCard(model)),
    ),
  ];
}

function header({ id, job_id, estimator, target, created_at }) {
  const consequence = "Requests to it will fail. Its job stays.";
  return pageHeader({
    trail: [link("/models", "Models"), h("span", id)],
    title: estimator,
    about: ["Predicts ", h("strong", target.name), ` · ${moment(created_at)}`],
    actions: [
      deleteButton({ noun: "model", consequence, path: `models/${id}`, after: "/models" }),
      downloadButton("Download the script", `${job_id}.py`, `jobs/${job_id}/script`),
      downloadButton("Download the model", `${id}.joblib`, `models/${id}/download`),
    ],
  });
}

function aboutCard({ job_id, spec, params, cv_score, holdout_scores, size_bytes, versions }) {
  const metric = firstMetric(spec);
  const libraries = Object.entries(versions).map((pair) => pair.join(" "));
  return card(
    { title: "About", about: metricLabel(metric) },
    facts([
      ["Hold-out", holdout_scores && scoreText(metric, holdout_scores[metric])],
      ["Cross-validated", scoreText(metric, cv_score)],
    ]),
    facts([["Settings", h("code", paramsText(params))]]),
    facts([["Dataset", datasetLink(spec.dataset)]]),
    link(`/jobs/${job_id}`, "See the job that made it"),
    h(
      "p.hint",
      `The download is a ${bytes(size_bytes)} scikit-learn pipeline, made with ${libraries.join(", ")}.`,
    ),
  );
}
