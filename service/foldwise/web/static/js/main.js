// Shows the page that the address names.

import { ApiError, leavePage, wasAborted } from "./lib/api.js";
import { h, nameTab } from "./lib/dom.js";
import { currentKey, onKeyChange, setKey } from "./lib/key.js";
import { datasetPage } from "./pages/dataset.js";
import { homePage } from "./pages/home.js";
import { jobPage } from "./pages/job.js";
import { jobsPage } from "./pages/jobs.js";
import { modelPage } from "./pages/model.js";
import { modelsPage } from "./pages/models.js";
import { signInPage } from "./pages/sign-in.js";
import { tunePage } from "./pages/tune.js";
import { failure } from "./parts/states.js";

const ROUTES = [
  [/^\/?$/, "datasets", homePage],
  [/^\/datasets\/(\w+)\/tune$/, "datasets", tunePage],
  [/^\/datasets\/(\w+)(?:\/(rows|jobs))?$/, "datasets", datasetPage],
  [/^\/jobs$/, "jobs", jobsPage],
  [/^\/jobs\/(\w+)$/, "jobs", jobPage],
  [/^\/models$/, "models", modelsPage],
  [/^\/models\/(\w[\w.-]*)$/, "models", modelPage],
  [/^/, null, unknownPage],
];

const main = document.querySelector("main");
const signOut = document.querySelector("#sign-out");

function unknownPage() {
  throw new ApiError({ status: 404, detail: "There is no page at this address." });
}

async function show(event) {
  const signal = leavePage();
  const [path, search] = location.hash.slice(1).split("?");
  const [pattern, section, page] = ROUTES.find(([each]) => each.test(path));
  const [, id, tab] = path.match(pattern);
  markSection(section);
  main.ariaBusy = "true";
  const content = await build(() => page({ id, tab, query: new URLSearchParams(search), signal }));
  if (signal.aborted) return;
  main.replaceChildren(h("div.page", content));
  main.ariaBusy = null;
  announce(Boolean(event));
}

async function build(page) {
  try {
    if (!JSON.rawJSON) throw new Error("This browser is too old for these pages. Update it.");
    return await page();
  } catch (error) {
    if (wasAborted(error)) return null;
    return error.status === 401 ? signInPage() : failure(error, show);
  }
}

function markSection(section) {
  signOut.hidden = !currentKey();
  for (const link of document.querySelectorAll("[data-section]")) {
    link.ariaCurrent = link.dataset.section === section ? "page" : null;
  }
}

/** Does what a browser does for a new document: a title, the top, and a place for the keyboard. */
function announce(moved) {
  const heading = main.querySelector("h1");
  nameTab();
  heading.tabIndex = -1;
  (main.querySelector("[autofocus]") ?? (moved ? heading : null))?.focus({ preventScroll: true });
  scrollTo(0, 0);
}

addEventListener("hashchange", show);
onKeyChange(show);
signOut.addEventListener("click", () => setKey(null));
document.querySelector("#skip").addEventListener("click", () => main.focus());
// A file that misses a drop zone would otherwise replace the page.
for (const type of ["dragover", "drop"]) {
  addEventListener(type, (event) => {
    if (event.dataTransfer.types.includes("Files")) event.preventDefault();
  });
}
show();
