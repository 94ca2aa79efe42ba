// One row's prediction, with its probabilities or interval, and its explanation.

import { h } from "../lib/dom.js";
import { cellText, decimal, percent } from "../lib/format.js";
import { bars } from "../parts/bars.js";
import { notices } from "../parts/states.js";

const MOST_BARS = 8;

/** `interval` is the level that was asked for, if any. */
export function answerView({ target }, reply, interval) {
  const { predictions, classes, probabilities, intervals, explanations, warnings } = reply;
  const chances = (probabilities?.[0] ?? []).map((value, at) => ({
    label: String(classes[at]),
    value,
    text: percent(value),
  }));
  const likeliest = chances.sort((a, b) => b.value - a.value).slice(0, MOST_BARS);
  const ends = intervals?.[0].map(decimal).join(" to ");
  return [
    h(
      "div",
      h("p.muted", `Predicted ${target.name}`),
      h("p.figure", cellText(predictions[0], target.type)),
      ends && h("p.muted", `${Math.round(interval * 100)}% interval: ${ends}`),
    ),
    likeliest.length > 0 && bars(likeliest, 1),
    explanations && explanation(explanations[0]),
    notices(warnings),
  ];
}

function explanation({ output, class: label, base, value, contributions, exact }) {
  const largest = Object.entries(contributions).sort(([, a], [, b]) => Math.abs(b) - Math.abs(a));
  const rest = largest.splice(MOST_BARS);
  if (rest.length)
    largest.push([`${rest.length} others`, rest.reduce((sum, [, each]) => sum + each, 0)]);
  const row = ([name, amount]) => ({
    label: name,
    value: amount,
    text: `${amount > 0 ? "+" : ""}${decimal(amount)}`,
    faint: amount < 0,
  });
  const subject = label == null ? "the prediction" : `the ${output} of ${label}`;
  const basis = exact === false ? " They are estimated by sampling." : "";
  return h(
    "div.stack.explanation",
    h(
      "p.hint",
      `These columns take ${subject} from its usual ${decimal(base)} to ${decimal(value)}.${basis}`,
    ),
    bars(largest.map(row)),
  );
}
