// scikit-learn negates errors so that higher always wins. The pages show the error itself.

import { NONE, capital, decimal } from "./format.js";

const SPELLINGS = {
  r2: "R²",
  d2: "D²",
  f1: "F1",
  roc: "ROC",
  auc: "AUC",
  ovr: "OvR",
  ovo: "OvO",
  fbeta: "F-beta",
};

const isError = (metric) => metric.startsWith("neg_");

/** An entry of `scoring` is a name, or a metric with arguments that has one. */
export const nameOf = (entry) => entry?.name ?? entry;

/** The one that picks the winner. */
export const firstMetric = (spec) => nameOf([spec.scoring].flat()[0]);

export function metricName(metric) {
  const words = metric.replace(/^neg_/, "").split("_");
  return capital(words.map((word) => SPELLINGS[word] ?? word).join(" "));
}

export const direction = (metric) => `${isError(metric) ? "lower" : "higher"} is better`;

export const metricLabel = (metric) => `${metricName(metric)} (${direction(metric)})`;

export const shown = (metric, score) => (isError(metric) ? -score : Number(score));

export const scoreText = (metric, score) => (score == null ? NONE : decimal(shown(metric, score)));

export function intervalText(metric, interval) {
  const ends = intervalEnds(metric, interval).map(decimal).join(" to ");
  return `${Math.round(interval.level * 100)}% interval: ${ends}.`;
}

export function intervalEnds(metric, { low, high }) {
  return [shown(metric, low), shown(metric, high)].sort((a, b) => a - b);
}
