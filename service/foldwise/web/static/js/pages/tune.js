// Setting up a job. The server checks it as it is edited.

import { get, wasAborted } from "../lib/api.js";
import { curl } from "../lib/curl.js";
import { h, reload } from "../lib/dom.js";
import { action, startJob } from "../parts/buttons.js";
import { command } from "../parts/command.js";
import { clearProblem, form, placeProblems, submitButton } from "../parts/fields.js";
import { link, pageHeader } from "../parts/layout.js";
import { uploadedTables } from "../parts/dataset-link.js";
import { checkJob } from "../tune/check.js";
import { Draft } from "../tune/draft.js";
import { jobForm } from "../tune/form.js";
import { summary } from "../tune/summary.js";

const TYPING_MS = 250;

export async function tunePage({ id, query, signal }) {
  const [dataset, uploads, { items: estimators }, earlier] = await Promise.all([
    get(`datasets/${id}`),
    uploadedTables(),
    get("estimators"),
    query.has("from") ? get(`jobs/${encodeURIComponent(query.get("from"))}`) : null,
  ]);
  const draft = new Draft(id, earlier?.id);
  const tables = uploads.filter((each) => each.id !== id);
  const job = jobForm({ dataset, tables, estimators, earlier, draft });
  const startOver = action("Start over", () => (draft.discard(), reload()));
  const plan = summary(job.columnChoice);
  const copy = command(() => curl("jobs?wait=30", job.spec()));
  let turn = 0;
  let checked;

  /** Resolves with the error, if the job has one. */
  async function check(mine) {
    try {
      const found = await checkJob(job.specToCheck(), job.faults());
      if (mine !== turn) return;
      clearProblem(element);
      job.accept(found);
      plan.show(found);
      copy.update();
    } catch (error) {
      if (mine === turn && !wasAborted(error)) {
        clearProblem(element);
        plan.refuse(placeProblems(element, error));
      }
      return error;
    }
  }

  function edited() {
    const mine = ++turn;
    job.update();
    startOver.hidden = draft.isEmpty;
    plan.wait();
    copy.update();
    checked = null;
    setTimeout(() => {
      if (mine === turn && !signal.aborted) checked = check(mine);
    }, TYPING_MS);
  }

  async function start() {
    // A check also fits the suggested grid to the data. One that failed may have been a hiccup.
    const error = (!checked || (await checked)) && (await check(++turn));
    if (error) throw error;
    await startJob("jobs", job.spec());
  }

  const buttons = h("div.actions.wide", submitButton("Start tuning"), copy.button);
  const aside = h("aside.card", h("h2", "This job"), plan.element, buttons, copy.details);
  const element = form(start, h("div.with-aside", h("div.stack", job.cards), aside));
  element.addEventListener("input", edited);
  startOver.hidden = draft.isEmpty;
  checked = check(turn);
  const trail = [link("/", "Data"), link(`/datasets/${id}`, dataset.name)];
  return [pageHeader({ trail, title: "Tune a model", actions: startOver }), element];
}
