// Setting up a job. The server checks it as it is edited.

import { get, post, wasAborted } from "../lib/api.js";
import { curl } from "../lib/curl.js";
import { go, h } from "../lib/dom.js";
import { command } from "../parts/command.js";
import { clearProblem, form, placeProblem, submitButton } from "../parts/fields.js";
import { link, pageHeader } from "../parts/layout.js";
import { jobForm } from "../tune/form.js";
import { summary } from "../tune/summary.js";

const TYPING_MS = 250;

export async function tunePage({ id, query, signal }) {
  const [dataset, estimators, earlier] = await Promise.all([
    get(`datasets/${id}`),
    get("estimators"),
    query.has("from") ? get(`jobs/${encodeURIComponent(query.get("from"))}`) : null,
  ]);
  const job = jobForm(dataset, estimators.items, earlier?.spec);
  const plan = summary(job.columnChoice);
  const copy = command(() => curl("jobs?wait=30", job.spec()));
  let turn = 0;
  let checked;

  async function check(mine) {
    try {
      const found = await post("jobs/check", job.specToCheck());
      if (mine !== turn) return;
      clearProblem(element);
      job.accept(found);
      plan.show(found);
      copy.update();
    } catch (error) {
      if (mine !== turn || wasAborted(error)) return;
      clearProblem(element);
      plan.refuse(error, placeProblem(element, error));
    }
  }

  function edited() {
    const mine = ++turn;
    plan.wait();
    copy.update();
    checked = null;
    setTimeout(() => {
      if (mine === turn && !signal.aborted) checked = check(mine);
    }, TYPING_MS);
  }

  async function start() {
    await (checked ?? check(++turn)); // which fits the suggested grid to the data
    go(`/jobs/${(await post("jobs", job.spec())).id}`);
  }

  const buttons = h("div.actions.wide", submitButton("Start tuning"), copy.button);
  const aside = h("aside.card", h("h2", "This job"), plan.element, buttons, copy.details);
  const element = form(start, h("div.with-aside", h("div.stack", job.cards), aside));
  element.addEventListener("input", edited);
  checked = check(turn);
  const trail = [link("/", "Data"), link(`/datasets/${id}`, dataset.name)];
  return [pageHeader({ trail, title: "Tune a model" }), element];
}
