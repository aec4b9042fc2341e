// A form with a variant's inputs, and the prediction for what it holds.

import { fill, h } from "../core/dom.js";
import { number } from "../core/format.js";
import { outcome } from "../widgets/feedback.js";
import { card } from "../widgets/layout.js";
import { areValid, controlsIn } from "../widgets/mistakes.js";
import { readOptions } from "../widgets/options.js";
import { answer, bandQuery } from "./answer.js";
import { thresholdField } from "./decision.js";
import { inputField, requestColumns } from "./input-field.js";
import { rowRequest } from "./row-request.js";

const TYPING_MS = 350;
const FIELDS_AT_FIRST = 60;

/** Its `use(variant)` fills it. What was typed for an input stays when the variant changes. */
export function predictForm(model, report) {
  const inputs = requestColumns(model);
  const ranks = new Map(report.inputs.map(({ name }, rank) => [name, rank]));
  const made = new Map();
  const [fields, result, request] = [h("div.fields"), outcome(), rowRequest(model)];
  const more = h("button.link", { type: "button", onclick: () => drawFields(Infinity) });
  const threshold = thresholdField(model);
  let variant, names, timer;

  function fieldOf(name) {
    if (!made.has(name)) made.set(name, inputField(inputs.get(name)));
    return made.get(name);
  }

  function drawFields(most) {
    fill(fields, names.slice(0, most).map(fieldOf));
    more.hidden = names.length <= most;
    more.textContent = `Show the other ${number(names.length - most)} fields`;
  }

  function predict(event) {
    event?.preventDefault();
    clearTimeout(timer);
    const controls = names.map((name) => fieldOf(name).control);
    const row = Object.fromEntries(names.map((name, i) => [name, controls[i].read()]));
    const query = readOptions(threshold, {
      variant: variant.name,
      ...bandQuery(model),
      explain: true,
    });
    result.show(async () =>
      areValid([...controls, ...controlsIn(threshold)], { focus: Boolean(event) })
        ? answer(model, await request.send(row, query))
        : h("p.muted", "Mend the marked field to get an answer."),
    );
  }

  function oninput() {
    clearTimeout(timer);
    timer = setTimeout(predict, TYPING_MS);
  }

  const form = h(
    "form.stack",
    { onsubmit: predict, oninput },
    fields,
    request.dateOrder,
    threshold,
    h("p.row", h("button.primary", "Predict"), more),
  );
  const element = card(
    "Predict",
    "The fields start at typical values, with the range seen in training under each.",
    h("div.predict", form, h("div.result", result), request.curl),
  );
  element.use = (chosen) => {
    variant = chosen;
    names = variant.inputs.toSorted((a, b) => ranks.get(a) - ranks.get(b));
    if (model.exposure) names.unshift(model.exposure.name);
    threshold.use(variant);
    drawFields(FIELDS_AT_FIRST);
    predict();
  };
  return element;
}
