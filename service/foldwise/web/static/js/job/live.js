// A running job: its progress, and the leaders so far.

import { get } from "../lib/api.js";
import { fill, h } from "../lib/dom.js";
import { pause } from "../lib/events.js";
import { count, duration, whole } from "../lib/format.js";
import { isAutomatic } from "../lib/jobs.js";
import { firstMetric, metricLabel } from "../lib/metrics.js";
import { card } from "../parts/layout.js";
import { notice, notices } from "../parts/states.js";
import { table } from "../parts/table.js";
import { candidateColumns, meanSoFar } from "./candidates.js";

const LEADERS = 10;
const LEAST_REST_MS = 700;
const REST_PER_WORK = 4; // so that watching a large job takes little from running it

export function liveView(job, signal) {
  const bar = h("progress", { "aria-label": "Progress" });
  const [share, cells, left] = [h("p.figure"), h("span"), h("span")];
  const messages = h("div.stack");
  const board = leaderboard(job, signal);

  function update({ status, progress, warnings }) {
    const { done, total, reused } = progress;
    const [value, max] = amountDone(job.spec, progress);
    Object.assign(bar, { max, value });
    share.textContent = `${Math.floor((100 * value) / max)}%`;
    cells.textContent = `${whole(done)} of ${count(total, "cell")}${reused ? `, ${whole(reused)} reused` : ""}`;
    left.textContent = outlook(job.spec, status, progress);
    fill(messages, notices(warnings));
    board.update(done);
  }

  return {
    element: [
      h("section.card", share, bar, h("p.actions.apart.muted", cells, left)),
      messages,
      card(
        { title: "Leaderboard", about: `${metricLabel(firstMetric(job.spec))}: the best so far.` },
        board.element,
      ),
    ],
    update,
    stop: board.stop,
    lost: () => fill(messages, notice("The connection was lost. Reconnecting…")),
  };
}

/** An automatic search adds cells as it goes, so it is measured by its time. */
function amountDone(spec, { done, total, eta_seconds }) {
  if (!isAutomatic(spec)) return [done, total];
  return [Math.max(0, spec.time_limit - (eta_seconds ?? spec.time_limit)), spec.time_limit];
}

function outlook(spec, status, { done, total, eta_seconds }) {
  if (status === "queued") return "Waiting for its turn";
  if (done >= total && !isAutomatic(spec)) return "Fitting the winner";
  if (eta_seconds == null) return "Working out the time left";
  return eta_seconds < 10
    ? "A few seconds left"
    : `About ${duration(Math.round(eta_seconds))} left`;
}

function leaderboard(job, signal) {
  const element = h("div", h("p.empty", "The first scores will appear here."));
  const metric = firstMetric(job.spec);
  let [latest, shown, stopped] = [0, 0, false];

  async function refresh() {
    const asked = latest;
    const { items } = await get(`jobs/${job.id}/results`, { sort: "rank", limit: LEADERS });
    const ranked = items.filter(({ rank, scores }) => rank || meanSoFar(scores[metric]) != null);
    shown = asked;
    if (!ranked.length) return;
    const fresh = table("Leaderboard", candidateColumns(job), ranked);
    // Keeping the scroller keeps the reader's place in it.
    const scroller = element.querySelector(".scroller");
    fill(scroller ?? element, scroller ? fresh.firstChild : fresh);
  }

  async function keepFresh() {
    while (!stopped && !signal.aborted) {
      const started = performance.now();
      // The event stream reports a lost connection, and the next round tries again.
      if (latest !== shown) await refresh().catch(() => {});
      await pause(Math.max(LEAST_REST_MS, REST_PER_WORK * (performance.now() - started)));
    }
  }

  keepFresh();
  return { element, update: (done) => (latest = done), stop: () => (stopped = true) };
}
