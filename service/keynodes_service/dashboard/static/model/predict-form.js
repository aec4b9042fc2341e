// A form with a variant's inputs, and the prediction for what it holds.

import { modelRoute } from "../core/addresses.js";
import { post } from "../core/api.js";
import { fill, h } from "../core/dom.js";
import { digitsFor, isoTime, range } from "../core/format.js";
import { outcome } from "../widgets/feedback.js";
import { field, select } from "../widgets/fields.js";
import { card } from "../widgets/layout.js";
import { answer } from "./answer.js";
import { curlCall } from "./curl.js";

const INTERVAL = 0.9;
const TYPING_MS = 350;
const MOST_UNSCROLLED = 12;

/** What was typed. Anything but a plain number goes as text, for the service to read or refuse. */
function typed(text) {
  if (text === "") return null;
  const isPlain = /^-?\d+(\.\d+)?(e[-+]?\d+)?$/.test(text) && Number.isFinite(Number(text));
  return isPlain ? Number(text) : text;
}

function startingValue({ typical, minimum, maximum }) {
  if (typeof typical !== "number") return typical ?? "";
  return Number(typical.toPrecision(digitsFor(typical, (maximum - minimum) / 100)));
}

function entry(input) {
  if (input.type === "category") {
    const choices = [
      ...input.levels.map((level, index) => [index, String(level)]),
      ["", "(missing)"],
    ];
    const menu = select(choices, { value: input.levels.indexOf(input.typical) });
    return { element: field(input.name, menu), value: () => input.levels[menu.value] ?? null };
  }
  const box = h("input", {
    value: startingValue(input),
    placeholder: "Missing",
    autocomplete: "off",
  });
  const ends = [input.minimum, input.maximum];
  const seen = input.type === "datetime" ? ends.map(isoTime).join(" to ") : range(...ends);
  return { element: field(input.name, box, seen), value: () => typed(box.value.trim()) };
}

/** Its `use(variant)` fills it. What was typed for an input stays when the variant changes. */
export function predictForm(model, report) {
  const address = modelRoute(model, "predict");
  const inputs = new Map(model.inputs.map((input) => [input.name, input]));
  const entries = new Map();
  const [fields, curl, result] = [h("div.fields"), h("div"), outcome()];
  let variant, timer;

  function predict(event) {
    event?.preventDefault();
    clearTimeout(timer);
    const row = Object.fromEntries(variant.inputs.map((name) => [name, entries.get(name).value()]));
    const json = { rows: [row] };
    const query = {
      variant: variant.name,
      interval: model.classes ? null : INTERVAL,
      explain: true,
    };
    fill(curl, curlCall(address, query, json));
    result.show(async () => answer(model, await post(address, { query, json }), INTERVAL));
  }

  function oninput() {
    clearTimeout(timer);
    timer = setTimeout(predict, TYPING_MS);
  }

  const form = h(
    "form.stack",
    { onsubmit: predict, oninput },
    fields,
    h("p", h("button.primary", "Predict")),
  );
  const element = card(
    "Predict",
    "The fields start at typical values, with the range seen in training under each.",
    h("div.predict", form, h("div.result", result), curl),
  );
  element.use = (chosen) => {
    variant = chosen;
    for (const name of variant.inputs) {
      if (!entries.has(name)) entries.set(name, entry(inputs.get(name)));
    }
    const needed = new Set(variant.inputs);
    const ranked = report.inputs.filter(({ name }) => needed.has(name));
    fill(
      fields,
      ranked.map(({ name }) => entries.get(name).element),
    );
    fields.classList.toggle("many", needed.size > MOST_UNSCROLLED);
    predict();
  };
  return element;
}
