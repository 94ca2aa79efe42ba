// Checking a job. The server stops at the first fault, so it is asked again without that setting.

import { ApiError, post } from "../lib/api.js";
import { inFormWords } from "./wording.js";

const MOST_ROUNDS = 6;
// Leaving one of these out puts no other setting at fault.
const SEPARATE = [
  "cv",
  "holdout",
  "scoring",
  "seed",
  "positive_label",
  "time_limit",
  "fit_time_limit",
  "name",
  "tags",
];

/** What the job would do. Otherwise throws every fault found, the form's `own` among them. */
export async function checkJob(spec, own) {
  const faults = [...own];
  const rest = { ...spec };
  for (let round = 0; round < MOST_ROUNDS; round++) {
    try {
      const check = await post("jobs/check", rest);
      if (!faults.length) return check;
      break;
    } catch (error) {
      if (error.status !== 422) throw error;
      const fresh = error.errors.filter(({ field }) => round === 0 || isSet(rest, field));
      const isNew = ({ field }) => !own.some((fault) => fault.field === field);
      faults.push(...fresh.filter(isNew).map(reworded));
      if (!fresh.length || !fresh.every(({ field }) => leaveOut(rest, field))) break;
    }
  }
  throw new ApiError({ detail: faults[0].detail, errors: faults });
}

const reworded = ({ field, detail }) => ({ field, detail: inFormWords(detail) });

const isSet = (spec, field) => spec[field?.split(".")[0]] !== undefined;

/** Whether the setting at `field` could be taken out of `spec`. */
function leaveOut(spec, field) {
  const [name, parameter] = field?.split(".") ?? [];
  if (
    name === "param_grid" &&
    !Array.isArray(spec[name]) &&
    Object.hasOwn(spec[name] ?? {}, parameter)
  ) {
    spec[name] = { ...spec[name], [parameter]: undefined };
    return true;
  }
  return SEPARATE.includes(name) && delete spec[name];
}
