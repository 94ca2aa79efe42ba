// What to call a job or a model.

import { count, paramsText } from "./format.js";

/** Whether the job chooses its own candidates. */
export const isAutomatic = ({ estimator, param_grid }) =>
  estimator === "auto" && !Object.keys(param_grid).length;

/** The estimator that won, where the job tries several. */
export function estimatorOf({ best_params, spec }) {
  const model = best_params?.model ?? spec.estimator;
  return model === "auto" ? "Automatic search" : (model.estimator ?? model);
}

export const jobTitle = (job) => job.name ?? estimatorOf(job);

/** Every parameter that is not left at its default: the job's fixed ones, and the candidate's. */
export function settingsOf(spec, { model, ...tuned }) {
  const { estimators, ...own } = model ? (model.params ?? {}) : spec.params;
  return { ...(estimators && { estimators: count(estimators.length, "model") }), ...own, ...tuned };
}

export const settingsText = (spec, params) => paramsText(settingsOf(spec, params));
