// Trying a prediction, in a form made from the model's schema.

import { get, post } from "../lib/api.js";
import { curl } from "../lib/curl.js";
import { fill, h } from "../lib/dom.js";
import { count, percent, valueText } from "../lib/format.js";
import { isNumber, parseOr } from "../lib/json.js";
import { bars } from "../parts/bars.js";
import { command } from "../parts/command.js";
import { field, form, input, select, submitButton } from "../parts/fields.js";
import { card } from "../parts/layout.js";
import { notices } from "../parts/states.js";

const FIRST_FIELDS = 32;
const LIKELIEST = 8;

/** `ref` is the id or alias that the page was opened by. */
export async function predictCard(model, ref) {
  const schema = await get(`models/${model.id}/schema`);
  const properties = schema.properties.rows.items.properties;
  const row = new Map(model.columns.map(({ name }) => [name, model.example[name]]));
  const body = () => ({ rows: [Object.fromEntries(row)] });
  const copy = command(() => curl(`models/${ref}/predict`, body()));
  const answer = h("div.answer.stack", { role: "status" });
  const toFields = (columns) =>
    columns.map((each) => columnField(each, properties[each.name], row));
  let probabilities = model.task === "classification";

  async function predict() {
    try {
      fill(
        answer,
        result(model, await post(`models/${model.id}/predict`, { ...body(), probabilities })),
      );
    } catch (error) {
      fill(answer);
      if (!probabilities || error.field !== "probabilities") throw error;
      probabilities = false; // not every classifier has them
      await predict();
    }
  }

  const element = form(
    predict,
    h("div.fields.compact", toFields(model.columns.slice(0, FIRST_FIELDS))),
    further(model.columns.slice(FIRST_FIELDS), toFields),
    h("div.actions", submitButton("Predict"), copy.button),
  );
  element.addEventListener("input", copy.update);
  const about = "It starts from an example row. An empty field is a missing value.";
  return card({ title: "Try a prediction", about }, element, answer, copy.details);
}

/** These fields are made when first shown, as a model may have thousands. */
function further(columns, toFields) {
  if (!columns.length) return null;
  const details = h("details", h("summary", count(columns.length, "more column")));
  const show = () => details.append(h("div.fields.compact", toFields(columns)));
  details.addEventListener("toggle", show, { once: true });
  return details;
}

function columnField({ name, type }, { examples }, row) {
  const example = String(row.get(name) ?? "");
  const text = type === "datetime" ? example.replace(/T00:00:00$/, "") : example;
  // The schema lists a category's values when they are few, and otherwise gives one example.
  const listed =
    type === "boolean" ? ["true", "false"] : examples.length > 1 && examples.map(String);
  const control = listed
    ? select([...new Set([...listed, text || listed[0]]), ["", "(missing)"]], text)
    : input(text);
  control.addEventListener("input", () => row.set(name, cellValue(type, control.value)));
  return field(name, control, { path: `rows.0.${name}` });
}

/** What is not plainly a number goes as text, which the server reads as it read the table. */
function cellValue(type, text) {
  if (!text.trim()) return null;
  if (type === "boolean") return text === "true";
  const number = type === "number" && parseOr(text, null);
  return isNumber(number) && isFinite(number) ? number : text;
}

function result({ target }, { predictions, classes, probabilities, warnings }) {
  const chances = (probabilities?.[0] ?? []).map((value, at) => ({
    label: String(classes[at]),
    value,
    text: percent(value),
  }));
  const likeliest = chances.sort((a, b) => b.value - a.value).slice(0, LIKELIEST);
  return [
    h("div", h("p.muted", `Predicted ${target.name}`), h("p.figure", valueText(predictions[0]))),
    likeliest.length > 0 && bars(likeliest, 1),
    notices(warnings),
  ];
}
