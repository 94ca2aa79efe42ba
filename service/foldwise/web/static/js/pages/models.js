// Every stored model, newest first.

import { everything } from "../lib/api.js";
import { h } from "../lib/dom.js";
import { moment } from "../lib/format.js";
import { settingsText } from "../lib/jobs.js";
import { firstMetric, metricName, scoreText } from "../lib/metrics.js";
import { datasetLink } from "../parts/dataset-link.js";
import { filterForm, filtersIn, tagLinks } from "../parts/filters.js";
import { link, pageHeader, primaryLink } from "../parts/layout.js";
import { empty } from "../parts/states.js";
import { local, pagedTable, remote } from "../parts/table.js";

const ALIAS_COLUMNS = [
  { title: "Alias", cell: ({ name }) => h("strong", link(`/models/${name}`, name)) },
  { title: "Answers with", cell: ({ model_id }) => h("code", model_id) },
  { title: "Since", numeric: true, cell: ({ history }) => moment(history[0].changed_at) },
];

function modelColumn(aliases) {
  const byModel = Map.groupBy(aliases, ({ model_id }) => model_id);
  const mark = ({ name }) => h("a.badge.alias", { href: `#/models/${name}` }, name);
  return {
    title: "Model",
    cell: ({ id, name, tags, estimator, spec, params }) => [
      h("strong", link(`/models/${id}`, name ?? estimator)),
      h("small", h("code", id)),
      h("small.clipped", name && `${estimator}: `, settingsText(spec, params)),
      h("div.clipped", byModel.get(id)?.map(mark), tagLinks("/models", tags)),
    ],
  };
}

const MODEL_COLUMNS = [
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

export async function modelsPage({ query }) {
  const [filters, aliases] = [filtersIn(query), await everything("aliases")];
  const columns = [modelColumn(aliases), ...MODEL_COLUMNS];
  const source = remote("models", filters);
  const [models, aliasTable] = await Promise.all([
    pagedTable({ label: "Models", columns, source, nothing: nothing(filters) }),
    pagedTable({ label: "Aliases", columns: ALIAS_COLUMNS, source: local(aliases), size: 5 }),
  ]);
  const about = "Each is ready to answer over HTTP, by its id or an alias.";
  return [
    pageHeader({ title: "Models", about }),
    aliasTable && h("div.card", aliasTable),
    filterForm("/models", filters),
    h("div.card", models),
  ];
}

function nothing(filters) {
  if (Object.keys(filters).length) return empty("No model matches", "Empty a filter to see more.");
  const start = primaryLink("/", "Choose a dataset");
  return empty("No models yet", "A job that succeeds leaves its winner here.", start);
}
