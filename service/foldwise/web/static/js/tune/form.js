// The job that the form's cards spell.

import { automaticCard } from "./automatic.js";
import { branchesCard } from "./branches.js";
import { startingSpec } from "./earlier.js";
import { AUTO, goalCard } from "./goal.js";
import { GridEditor } from "./grid.js";
import { moreCard } from "./more.js";
import { otherFields } from "./others.js";
import { validationCard } from "./validation.js";

/** `earlier` is a job to start from, and `tables` are the datasets that could be a test table. */
export function jobForm({ dataset, tables, estimators, earlier, draft }) {
  const start = { dataset, draft, spec: earlier ? startingSpec(earlier) : {} };
  const goal = goalCard(start, estimators);
  const automatic = automaticCard(start);
  const grid = new GridEditor(start);
  const validation = validationCard(start, tables, earlier?.task);
  const branches = branchesCard(start, estimators);
  const others = otherFields(start);
  const more = moreCard(start, others);
  const isAutomatic = () => goal.estimator().name === AUTO;

  /** Shows the controls that the job reads, and no others. */
  function update() {
    automatic.element.hidden = !isAutomatic();
    grid.element.hidden = isAutomatic() || others.holdsGrid();
    grid.follow(goal.estimator(), branches.parameters());
    more.showSearch(!isAutomatic());
  }

  const spec = (param_grid = grid.value()) => ({
    dataset: dataset.id,
    ...goal.spec(),
    ...(isAutomatic() ? automatic.spec() : { param_grid }),
    ...validation.spec(),
    ...branches.spec(),
    ...more.spec(),
    ...others.spec(),
  });

  update();
  return {
    cards: [goal, automatic, grid, validation, branches, more].map(({ element }) => element),
    columnChoice: goal.features.element,
    update,
    spec,
    specToCheck: () => spec(grid.suggested ? "auto" : undefined),
    faults: () => [validation, branches, others].flatMap((part) => part.faults()),
    accept(check) {
      goal.features.accept(check);
      if (!grid.element.hidden) grid.accept(check.spec.param_grid);
    },
  };
}
