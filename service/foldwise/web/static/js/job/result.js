// An ended job: the winner, how far to trust it, and the detail.

import { h } from "../lib/dom.js";
import { capital, count, percent, valueText, whole } from "../lib/format.js";
import { settingsOf } from "../lib/jobs.js";
import { direction, firstMetric, intervalText, metricName, scoreText } from "../lib/metrics.js";
import { bars, scoreBars } from "../parts/bars.js";
import { CSV, action, downloadButton, startJob } from "../parts/buttons.js";
import { card, facts } from "../parts/layout.js";
import { scriptButtons } from "../parts/script.js";
import { notice, problem, prose } from "../parts/states.js";
import { candidatesCard } from "./candidates.js";
import { plotsCard } from "./plots.js";
import { thresholdsCard } from "./thresholds.js";

export async function resultView(job, signal) {
  const succeeded = job.status === "succeeded";
  const [plots, candidates] = await Promise.all([
    succeeded && plotsCard(job, signal),
    candidatesCard(job),
  ]);
  return [
    succeeded ? h("div.verdict", scoreCard(job), winnerCard(job)) : ending(job),
    findingsCard(job),
    blendCard(job),
    plots,
    succeeded && thresholdsCard(job),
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
  return interval ? `${unseen} ${intervalText(metric, interval)}` : unseen;
}

function winnerCard({ best_params, rows, features, progress, spec, holdout_scores }) {
  const settings = Object.entries(settingsOf(spec, best_params)).map(([name, value]) => [
    name,
    h("code", valueText(value)),
  ]);
  const others = Object.entries(holdout_scores ?? {}).filter(
    ([name]) => name !== firstMetric(spec),
  );
  return card(
    { title: "Winner" },
    h("div.settings", settings.length ? facts(settings) : "The estimator’s defaults."),
    h(
      "div.ledger",
      facts([
        ["Cross-validation", cvText(spec.cv)],
        ["Threshold", spec.threshold?.toString()],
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

function blendCard({ members, spec }) {
  if (!(members?.length > 1)) return null;
  const metric = firstMetric(spec);
  const row = ({ index, estimator, weight, score }) => ({
    label: [estimator, h("small", `Candidate ${index} · ${scoreText(metric, score)} alone`)],
    value: weight,
    text: percent(weight),
  });
  const about = "The winner averages these models, with these weights.";
  return card({ title: "The blend", about }, bars(members.map(row), 1));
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
  const widen = () => startJob("jobs", { ...spec, param_grid });
  return h("li", h("p", prose(message)), param_grid && action("Widen the grid", widen));
}

function filesCard({ id, spec }) {
  const path = `jobs/${id}`;
  return card({
    title: "Take it with you",
    about: "The script repeats this job in plain scikit-learn, given its data.",
    actions: [
      downloadButton("Download predictions", `${id}-predictions.csv`, `${path}/predictions`, CSV),
      scriptButtons(path, spec),
    ],
  });
}
