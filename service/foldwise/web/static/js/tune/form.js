// The job that the form's cards spell.

import { goalCard } from "./goal.js";
import { GridEditor } from "./grid.js";
import { moreCard } from "./more.js";
import { validationCard } from "./validation.js";

const CONTROLLED = new Set([
  ...["dataset", "target", "estimator", "exclude", "cv", "holdout", "scoring"],
  ...["search", "groups", "order_by", "seed"],
]);

/** `earlier` is the spec of a job to start from. */
export function jobForm(dataset, estimators, earlier = {}) {
  const grid = new GridEditor();
  const goal = goalCard(dataset, estimators, earlier, (estimator) => {
    grid.start(estimator);
    validation.offerMetrics(estimator.kind);
  });
  const validation = validationCard(earlier, goal.estimator().kind);
  const more = moreCard(dataset, earlier, uncontrolled(earlier));
  grid.start(goal.estimator(), Array.isArray(earlier.param_grid) ? {} : earlier.param_grid);

  const spec = (param_grid = grid.value()) => ({
    dataset: dataset.id,
    ...goal.spec(),
    param_grid,
    ...validation.spec(),
    ...more.spec(),
  });

  return {
    cards: [goal.element, grid.element, validation.element, more.element],
    columnChoice: goal.features.element,
    spec,
    specToCheck: () => spec(grid.suggested ? "auto" : undefined),
    accept(check) {
      goal.features.accept(check);
      if (!("param_grid" in more.spec())) grid.accept(check.spec.param_grid);
    },
  };
}

/** The fields that are set and have no control. A list of grids is one of them. */
function uncontrolled(spec) {
  const isSet = (value) => !["null", "[]", "{}"].includes(JSON.stringify(value));
  const kept = ([name, value]) =>
    name === "param_grid" ? Array.isArray(value) : !CONTROLLED.has(name) && isSet(value);
  return Object.fromEntries(Object.entries(spec).filter(kept));
}
