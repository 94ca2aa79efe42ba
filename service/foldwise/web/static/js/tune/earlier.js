// Where "Edit and run again" starts: what was asked for, without what the server then settled.

// A job stored by 0.1.0 has no `request`, so these are known only as its release settled them.
const SETTLED = ["estimator_defaults", "tied_times", "inner_folds", "duplicates"];
const ALWAYS = ["target", "estimator", "param_grid", "holdout", "seed"];

export function startingSpec({ spec, request }) {
  const wasAsked = (name) =>
    request ? ALWAYS.includes(name) || Object.hasOwn(request, name) : !SETTLED.includes(name);
  const kept = Object.entries(spec).filter(
    ([name]) => name !== "preprocessing_version" && wasAsked(name),
  );
  const cv = request ? request.cv : spec.cv;
  return { ...Object.fromEntries(kept), cv: typeof cv === "number" ? { n_splits: cv } : cv };
}
