// Trying a prediction, in a form made from the model's schema.

import { get, post } from "../lib/api.js";
import { curl } from "../lib/curl.js";
import { fill, h, reload } from "../lib/dom.js";
import { cellText, count } from "../lib/format.js";
import { isNumber, parseOr } from "../lib/json.js";
import { action } from "../parts/buttons.js";
import { command } from "../parts/command.js";
import { checkbox, field, form, input, option, select, submitButton } from "../parts/fields.js";
import { card } from "../parts/layout.js";
import { notice } from "../parts/states.js";
import { answerView } from "./answer.js";

const FIRST_FIELDS = 32;
const INTERVALS = [
  ["", "No interval"],
  ...[80, 90, 95].map((level) => [level / 100, `${level}% interval`]),
];

/** `ref` is the id or alias that the page was opened by. An alias answers as it stands now. */
export async function predictCard(model, ref) {
  const schema = await get(`models/${model.id}/schema`);
  const properties = schema.properties.rows.items.properties;
  const row = new Map(model.columns.map(({ name }) => [name, model.example[name]]));
  const [explain, interval] = [checkbox(false), select(INTERVALS)];
  const body = () => ({
    rows: [Object.fromEntries(row)],
    explain: explain.checked || undefined,
    interval: Number(interval.value) || undefined,
  });
  const copy = command(() => curl(`models/${ref}/predict`, body()));
  const answer = h("div.answer.stack", { role: "status" });
  const toFields = (columns) =>
    columns.map((each) => columnField(each, properties[each.name], row));
  let probabilities = model.task === "classification";
  let edits = 0;

  async function predict() {
    const [sent, asked] = [body(), edits];
    fill(answer);
    try {
      const reply = await post(`models/${ref}/predict`, { ...sent, probabilities });
      if (asked === edits)
        fill(
          answer,
          movedNotice(model, ref, reply.model_id),
          answerView(model, reply, sent.interval),
        );
    } catch (error) {
      if (!probabilities || error.field !== "probabilities") throw error;
      probabilities = false; // not every classifier has them
      await predict();
    }
  }

  interval.ariaLabel = "Interval";
  const element = form(
    predict,
    h("div.fields.compact", toFields(model.columns.slice(0, FIRST_FIELDS))),
    further(model.columns.slice(FIRST_FIELDS), toFields),
    h(
      "div.actions",
      submitButton("Predict"),
      copy.button,
      model.task === "regression" && interval,
      h("label.check", explain, "Explain"),
    ),
  );
  element.addEventListener("input", () => {
    edits += 1;
    fill(answer);
    copy.update();
  });
  const about = "It starts from an example row. An empty field is a missing value.";
  return card({ title: "Try a prediction", about }, element, answer, copy.details);
}

/** Null if the model on show is the one that answered. */
export function movedNotice(model, alias, answeredBy) {
  if (answeredBy === model.id) return null;
  const message = `${alias} has moved since this page was opened. This answer is from ${answeredBy}.`;
  return notice(message, action("Show that model", reload, "small"));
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
  const example = row.get(name) ?? "";
  const text = isNumber(example) ? String(example).replace(/\.0$/, "") : cellText(example, type);
  // The schema lists a category's values when they are few, and otherwise gives one example.
  const listed =
    type === "boolean" ? ["true", "false"] : examples.length > 1 && examples.map(String);
  const control = listed
    ? select([...new Set([...listed, text || listed[0]]), ["", "(missing)"]], text)
    : input(text);
  const element = field(name, control, { path: `rows.0.${name}` });
  const value = listed && type !== "boolean" ? withOtherValue(control, name) : () => control.value;
  element.addEventListener("input", () => row.set(name, cellValue(type, value())));
  return element;
}

/** Lets a list of categories take one that training never saw. Gives a reader of its value. */
function withOtherValue(chooser, name) {
  const choice = option("", "Another value…");
  const other = input("", { "aria-label": `Another ${name}`, hidden: true });
  chooser.append(choice);
  chooser.after(other);
  chooser.addEventListener("input", () => (other.hidden = !choice.selected));
  return () => (choice.selected ? other : chooser).value;
}

/** What is not plainly a number goes as text, which the server reads as it read the table. */
function cellValue(type, text) {
  if (!text.trim()) return null;
  if (type === "boolean") return text === "true";
  const number = type === "number" && parseOr(text, null);
  return isNumber(number) && isFinite(number) ? number : text;
}
