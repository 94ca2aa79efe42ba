// A job's plots, one at a time: some take fits to draw.

import { get, request, wasAborted } from "../lib/api.js";
import { fill, h, newId } from "../lib/dom.js";
import { card } from "../parts/layout.js";
import { problem, retryButton, waiting } from "../parts/states.js";

/** Null if no plot suits the job. */
export async function plotsCard(job, signal) {
  const { items } = await get(`jobs/${job.id}/plots`);
  if (!items.length) return null;
  const picture = pictures(job, signal);
  const figure = h("figure");
  const name = newId();
  let chosen;

  async function show(plot) {
    chosen = plot;
    fill(figure, waiting("Drawing…"));
    try {
      const src = await picture(plot.name);
      if (chosen === plot) fill(figure, h("img", { src, alt: plot.title }));
    } catch (error) {
      const retry = retryButton(() => show(plot));
      if (chosen === plot && !wasAborted(error)) fill(figure, problem(error.message, retry));
    }
  }

  const choice = (plot, index) => {
    const radio = { type: "radio", name, checked: index === 0, onchange: () => show(plot) };
    return h("label", h("input.unseen", radio), plot.title);
  };
  const choices = h("div.choices", { role: "radiogroup", "aria-label": "Plot" }, items.map(choice));
  show(items[0]);
  return card({ title: "Plots" }, h("div.plots", choices, figure));
}

/** Gives each picture's address, fetching it once. An `img` could not send the key itself. */
function pictures(job, signal) {
  const addresses = new Map();
  signal.addEventListener("abort", () => addresses.forEach((each) => URL.revokeObjectURL(each)));
  return async (name) => {
    if (!addresses.has(name)) {
      const reply = await request(`jobs/${job.id}/plots/${encodeURIComponent(name)}.svg`);
      addresses.set(name, URL.createObjectURL(await reply.blob()));
    }
    return addresses.get(name);
  };
}
