// A job's plots, one at a time: some take fits to draw.

import { get, request, wasAborted } from "../lib/api.js";
import { button, fill, h, newId } from "../lib/dom.js";
import { modal } from "../parts/buttons.js";
import { select } from "../parts/fields.js";
import { card } from "../parts/layout.js";
import { problem, retryButton, waiting } from "../parts/states.js";

const FAMILIES = { score: "By one parameter", lines: "By two parameters", heat_map: "Heat map" };

/** Null if no plot suits the job. */
export async function plotsCard(job, signal) {
  const { items } = await get(`jobs/${job.id}/plots`);
  if (!items.length) return null;
  // A name is its kind and then any parameters, such as `heat_map-C-gamma`.
  const kinds = [...Map.groupBy(items, ({ name }) => name.split("-")[0])];
  const { figure, show } = viewer(pictures(job, signal));
  const variants = h("div.stack");
  const group = newId();

  function open(plots) {
    const chooser = select(plots.map(({ name, title }) => [name, title]));
    chooser.ariaLabel = "Parameters to plot";
    chooser.addEventListener("input", () => show(plots[chooser.selectedIndex]));
    fill(variants, plots.length > 1 && chooser);
    show(plots[0]);
  }

  const choice = ([kind, plots], index) => {
    const radio = { type: "radio", name: group, checked: index === 0, onchange: () => open(plots) };
    const label = (plots.length > 1 && FAMILIES[kind]) || plots[0].title;
    return h("label", h("input.unseen", radio), label);
  };
  const choices = h("div.choices", { role: "radiogroup", "aria-label": "Plot" }, kinds.map(choice));
  open(kinds[0][1]);
  return card({ title: "Plots" }, h("div.plots", choices, h("div.stack", variants, figure)));
}

function viewer(picture) {
  const figure = h("figure");
  let chosen;

  async function show(plot) {
    chosen = plot;
    fill(figure, waiting("Drawing…"));
    try {
      const src = await picture(plot.name);
      if (chosen === plot) fill(figure, enlargeable(src, plot.title));
    } catch (error) {
      const retry = retryButton(() => show(plot));
      if (chosen === plot && !wasAborted(error)) fill(figure, problem(error.message, retry));
    }
  }

  return { figure, show };
}

/** On a phone the picture is too small to read, so it opens at full size, to be scrolled. */
function enlargeable(src, alt) {
  function enlarge() {
    const close = button("Close", () => dialog.close());
    const whole = h("div", { tabindex: 0 }, h("img", { src, alt }));
    const dialog = modal(
      h("dialog.enlarged", { "aria-label": alt }, h("div.actions", close), whole),
    );
  }

  return [h("img", { src, alt, onclick: enlarge }), button("Enlarge", enlarge, "small")];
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
