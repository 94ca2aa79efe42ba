// One job: live while it runs, then its result.

import { get, post, wasAborted } from "../lib/api.js";
import { fill, h, nameTab } from "../lib/dom.js";
import { follow, hasEnded } from "../lib/events.js";
import { duration, moment } from "../lib/format.js";
import { estimatorOf, jobTitle } from "../lib/jobs.js";
import { liveView } from "../job/live.js";
import { resultView } from "../job/result.js";
import { action, deleteButton } from "../parts/buttons.js";
import { datasetLink } from "../parts/dataset-link.js";
import { tagLinks } from "../parts/filters.js";
import { buttonLink, link, pageHeader, primaryLink, statusBadge } from "../parts/layout.js";
import { problem, retryButton } from "../parts/states.js";

export async function jobPage({ id, signal }) {
  const job = await get(`jobs/${id}`);
  const [badge, about, actions] = [h("span", { role: "status" }), h("span"), h("div.actions")];
  const [title, body] = [h("span"), h("div.page")];

  function describe(state) {
    if (badge.dataset.status === state.status) return;
    badge.dataset.status = state.status;
    fill(badge, statusBadge(state.status));
    fill(title, jobTitle(state));
    fill(about, aboutText(state));
    if (title.isConnected) nameTab();
  }

  async function finish(ended) {
    fill(body, await resultView(ended, signal));
    const focused = actions.contains(document.activeElement);
    describe(ended);
    fill(actions, endedActions(ended));
    if (focused) actions.lastChild.focus();
  }

  async function watch() {
    const live = liveView(job, signal);
    const onState = (state) => [live.update, describe].forEach((show) => show(state));
    fill(body, live.element);
    fill(
      actions,
      action("Cancel the job", () => post(`jobs/${id}/cancel`)),
    );
    onState(job);
    try {
      await finish(await follow(id, { signal, onState, onLost: live.lost }).finally(live.stop));
    } catch (error) {
      if (!wasAborted(error)) fill(body, problem(error.message, retryButton(watch)));
    }
  }

  if (hasEnded(job)) await finish(job);
  else watch();
  const trail = [link("/jobs", "Jobs"), datasetLink(job.spec.dataset, "/jobs")];
  const badges = [badge, tagLinks("/jobs", job.tags)];
  return [pageHeader({ trail, title, badge: badges, about, actions }), body];
}

function aboutText(job) {
  const { name, spec, created_at, started_at, finished_at } = job;
  const seconds =
    started_at && finished_at && (new Date(finished_at) - new Date(started_at)) / 1000;
  const took = seconds ? ` · took ${duration(seconds)}` : "";
  return [
    name && `${estimatorOf(job)} · `,
    "Predicts ",
    h("strong", spec.target),
    ` · ${moment(created_at)}${took}`,
  ];
}

function endedActions({ id, spec, model_id }) {
  const consequence = "Its results go with it. Its model stays.";
  return [
    deleteButton({ noun: "job", consequence, path: `jobs/${id}`, after: "/jobs" }),
    buttonLink(`/datasets/${spec.dataset}/tune?from=${id}`, "Edit and run again"),
    model_id && primaryLink(`/models/${model_id}`, "Use the model"),
  ];
}
