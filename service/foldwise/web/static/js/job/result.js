// An ended job: the winner, how far to trust it, and the detail.

import { post } from "../lib/api.js";
import { go, h } from "../lib/dom.js";
import { capital, count, decimal, valueText, whole } from "../lib/format.js";
import { direction, firstMetric, intervalEnds, metricName, scoreText } from "../lib/metrics.js";
import { scoreBars } from "../parts/bars.js";
import { action, downloadButton } from "../parts/buttons.js";
import { card, facts } from "../parts/layout.js";
import { notice, problem, prose } from "../parts/states.js";
import { candidatesCard } from "./candidates.js";
import { plotsCard } from "./plots.js";

export async function resultView(job, signal) {
  const succeeded = job.status === "succeeded";
  const [plots, candidates] = await Promise.all([
    succeeded && plotsCard(job, signal),
    candidatesCard(job),
  ]);
  return [
    succeeded ? h("div.verdict", scoreCard(job), winnerCard(job)) : ending(job),
    findingsCard(job),
    plots,
    candidates,
    succeeded && filesCard(job),
  ];
}

function ending({ status, error, progress }) {
  if (status === "failed") return problem(error);
  const done = `${whole(progress.done)} of ${count(progress.total, "cell")}`;
  return notice(`Cancelled after ${done}. Their scores are kept.`);
}

function scoreCard(job) {
  const metric = firstMetric(job.spec);
  const held = job.holdout_score != null;
  const rows = [
    { label: "Hold-out", score: job.holdout_score, interval: job.holdout_interval },
    { label: "Nested CV", score: job.nested_score },
    { label: "Cross-validated", score: job.best_score },
    {
      label: "Baseline",
      score: held ? job.holdout_baseline_score : job.baseline_score,
      faint: true,
    },
  ];
  return card(
    { title: held ? "Hold-out score" : "Cross-validated score" },
    h(
      "div",
      h(
        "p.headline",
        h("span.figure", scoreText(metric, held ? job.holdout_score : job.best_score)),
        h("span", h("strong", metricName(metric)), h("span.muted", `, ${direction(metric)}`)),
      ),
      h(
        "p.muted",
        held ? holdoutText(job, metric) : "The best of many, so it may flatter the model.",
      ),
    ),
    scoreBars(metric, rows),
    h("p.hint", "The baseline ignores every column."),
  );
}

function holdoutText({ rows, holdout_interval: interval }, metric) {
  const unseen = `On ${count(rows.holdout, "row")} that the search never saw.`;
  if (!interval) return unseen;
  const ends = intervalEnds(metric, interval).map(decimal).join(" to ");
  return `${unseen} ${Math.round(interval.level * 100)}% interval: ${ends}.`;
}

function winnerCard({ best_params, rows, features, progress, spec, holdout_scores }) {
  const settings = Object.entries(best_params).map(([name, value]) => [
    name,
    h("code", valueText(value)),
  ]);
  const others = Object.entries(holdout_scores ?? {}).filter(
    ([name]) => name !== firstMetric(spec),
  );
  return card(
    { title: "Winner" },
    h("div.settings", settings.length ? facts(settings) : "The one setting that was tried."),
    h(
      "div.ledger",
      facts([
        ["Cross-validation", cvText(spec.cv)],
        ["Training rows", whole(rows.train)],
        ["Columns used", whole(features.length)],
        [
          "Cells",
          whole(progress.done) + (progress.reused ? `, ${whole(progress.reused)} reused` : ""),
        ],
        ...others.map(([name, score]) => [`${metricName(name)}, hold-out`, scoreText(name, score)]),
      ]),
    ),
  );
}

function cvText({ kind, n_splits, n_repeats }) {
  const splits = n_splits ? `, ${count(n_splits * (n_repeats ?? 1), "split")}` : "";
  return capital(kind.replaceAll("_", " ").replace("kfold", "k-fold")) + splits;
}

function findingsCard(job) {
  const items = [...job.findings, ...job.warnings].map((each) => finding(job, each));
  return items.length > 0 && card({ title: "Findings" }, h("ul.findings.stack", items));
}

function finding({ spec }, { message, param_grid }) {
  const widen = async () => go(`/jobs/${(await post("jobs", { ...spec, param_grid })).id}`);
  return h("li", h("p", prose(message)), param_grid && action("Widen the grid", widen));
}

function filesCard({ id }) {
  const csv = { query: { format: "csv" } };
  return card({
    title: "Take it with you",
    about: "The script repeats this job in plain scikit-learn.",
    actions: [
      downloadButton(
        "Download predictions",
        `${id}-predictions.csv`,
        `jobs/${id}/predictions`,
        csv,
      ),
      downloadButton("Download the script", `${id}.py`, `jobs/${id}/script`),
    ],
  });
}
