// The jobs on one dataset, side by side.

import { get } from "../lib/api.js";
import { h } from "../lib/dom.js";
import { count } from "../lib/format.js";
import { jobTitle, settingsText } from "../lib/jobs.js";
import { firstMetric, metricLabel } from "../lib/metrics.js";
import { scoreBars } from "./bars.js";
import { card, link } from "./layout.js";

const NEWEST = 200;
const MOST_GROUPS = 4;
const MOST_BARS = 8;
const SETTING = [
  "target",
  "cv",
  "holdout",
  "seed",
  "groups",
  "order_by",
  "sample_weight",
  "duplicates",
  "tied_times",
];

/** Scores compare only when they measure the same thing on the same splits. */
function settingOf({ spec }) {
  return JSON.stringify([
    [spec.scoring].flat()[0],
    spec.positive_label,
    SETTING.map((name) => spec[name]),
  ]);
}

export async function comparison(dataset) {
  const { items, total } = await get("jobs", { dataset, status: "succeeded", limit: NEWEST });
  const groups = [...Map.groupBy(items, settingOf).values()].filter((jobs) => jobs.length > 1);
  const scope = total > NEWEST ? ` Drawn from the newest ${NEWEST} jobs.` : "";
  return groups.slice(0, MOST_GROUPS).map((jobs) => groupCard(jobs, scope));
}

function groupCard(jobs, scope) {
  const best = jobs.toSorted((a, b) => b.best_score - a.best_score).slice(0, MOST_BARS);
  const metric = firstMetric(best[0].spec);
  const rows = best.map((job) => ({
    label: [
      link(`/jobs/${job.id}`, jobTitle(job)),
      h("small.clipped", settingsText(job.spec, job.best_params)),
      job.spec.search.kind === "halving" && h("small", "Halving: scored on its last round’s rows"),
    ],
    score: job.best_score,
  }));
  const among = `${best.length < jobs.length ? `the best ${best.length} of ` : ""}`;
  return card(
    {
      title: `Predicting ${best[0].spec.target}`,
      about: `${metricLabel(metric)}, cross-validated: ${among}${count(jobs.length, "job")} on the same splits.${scope}`,
    },
    scoreBars(metric, [...rows, { label: "Baseline", score: best[0].baseline_score, faint: true }]),
  );
}
