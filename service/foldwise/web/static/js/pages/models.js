// Every stored model, newest first.

import { h } from "../lib/dom.js";
import { moment, paramsText } from "../lib/format.js";
import { firstMetric, metricName, scoreText } from "../lib/metrics.js";
import { datasetLink } from "../parts/dataset-link.js";
import { link, pageHeader, primaryLink } from "../parts/layout.js";
import { empty } from "../parts/states.js";
import { pagedTable, remote } from "../parts/table.js";

const ALIAS_COLUMNS = [
  { title: "Alias", cell: ({ name }) => h("strong", link(`/models/${name}`, name)) },
  { title: "Answers with", cell: ({ model_id }) => h("code", model_id) },
  { title: "Since", numeric: true, cell: ({ history }) => moment(history[0].changed_at) },
];

const MODEL_COLUMNS = [
  {
    title: "Model",
    cell: ({ id, estimator, params }) => [
      h("strong", link(`/models/${id}`, estimator)),
      h("small.clipped", paramsText(params)),
    ],
  },
  { title: "Dataset", cell: ({ spec }) => datasetLink(spec.dataset) },
  { title: "Target", cell: ({ target }) => target.name },
  { title: "Metric", cell: ({ spec }) => metricName(firstMetric(spec)) },
  {
    title: "Hold-out",
    numeric: true,
    cell: ({ spec, holdout_scores }) =>
      scoreText(firstMetric(spec), holdout_scores?.[firstMetric(spec)]),
  },
  { title: "Made", numeric: true, cell: ({ created_at }) => moment(created_at) },
];

export async function modelsPage() {
  const [models, aliases] = await Promise.all([
    pagedTable({ label: "Models", columns: MODEL_COLUMNS, source: remote("models") }),
    pagedTable({ label: "Aliases", columns: ALIAS_COLUMNS, source: remote("aliases"), size: 5 }),
  ]);
  const start = primaryLink("/", "Choose a dataset");
  return [
    pageHeader({
      title: "Models",
      about: "Each is ready to answer over HTTP, by its id or an alias.",
    }),
    aliases && h("div.card", aliases),
    h(
      "div.card",
      models ?? empty("No models yet", "A job that succeeds leaves its winner here.", start),
    ),
  ];
}
