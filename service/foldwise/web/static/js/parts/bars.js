// Bars on one scale that starts at zero.

import { h, styled } from "../lib/dom.js";
import { intervalEnds, scoreText, shown } from "../lib/metrics.js";

/** Rows are { label, value, text, ends, faint }. `reach` is the least top of the scale. */
export function bars(rows, reach = 0) {
  const values = rows.flatMap(({ value, ends }) => [value, ...(ends ?? [])]);
  const low = Math.min(0, ...values);
  const width = Math.max(reach, ...values) - low || 1;
  const span = (kind, from, to) => {
    const [start, length] = [Math.min(from, to) - low, Math.abs(to - from)];
    return styled(h(`span.${kind}`), { start: start / width, length: length / width });
  };
  const row = ({ label, value, text, ends, faint }) =>
    h(
      faint ? "li.faint" : "li",
      h("span.name", label),
      h("span.track", span("bar", 0, value), ends && span("whisker", ...ends)),
      h("span.value", text),
    );
  return h("ul.bars", rows.map(row));
}

/** Rows are { label, score, interval, faint }. One with no score is left out. */
export function scoreBars(metric, rows) {
  const scored = rows.filter(({ score }) => score != null);
  const measured = scored.map(({ score, interval, ...row }) => ({
    ...row,
    value: shown(metric, score),
    text: scoreText(metric, score),
    ends: interval && intervalEnds(metric, interval),
  }));
  // Scores where higher is better mostly top out at 1; errors have no such ceiling.
  return bars(measured, Math.max(0, shown(metric, 1)));
}
