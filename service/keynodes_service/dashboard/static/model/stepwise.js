// A form that asks for one measurement at a time, until more would not be worth its cost.

import { fill, h } from "../core/dom.js";
import { capitalised, change, counted, listed, number } from "../core/format.js";
import { outcome } from "../widgets/feedback.js";
import { field, select } from "../widgets/fields.js";
import { card, disclosure } from "../widgets/layout.js";
import { areValid } from "../widgets/mistakes.js";
import { table } from "../widgets/table.js";
import { answer, bandQuery } from "./answer.js";
import { inputField, requestColumns } from "./input-field.js";
import { rowRequest } from "./row-request.js";

function settingTable({ stepwise, inputs }) {
  const columns = [
    ["Stopping rule", ({ name }) => capitalised(name)],
    ["Inputs, on average", (setting) => setting.mean_inputs.toFixed(1), "figure"],
    inputs[0].cost != null && ["Cost", (setting) => number(setting.mean_cost), "figure"],
    ["Error against the key nodes'", (setting) => change(setting.error_change), "figure"],
  ];
  return table("Stopping rules", columns, stepwise.settings);
}

export function stepwiseCard(model, report) {
  const { settings, default: usual } = report.stepwise;
  const inputs = requestColumns(model);
  const rule = select(
    settings.map(({ name }) => [name, capitalised(name)]),
    { value: usual, onchange: ask },
  );
  const [fields, result, request] = [h("div.fields"), outcome(), rowRequest(model)];
  const [prompt, next] = [h("p", { ariaLive: "polite" }), h("button.primary", "Next")];
  // Fields by name: those that have been sent, and those that are being asked for.
  let [measured, asked] = [new Map(), new Map()];

  function show(wanted) {
    const fieldOf = (name) => asked.get(name) ?? inputField(inputs.get(name), { isBlank: true });
    const hasFocus = form.contains(document.activeElement);
    asked = new Map(wanted.map((name) => [name, fieldOf(name)]));
    fill(fields, [...measured.values(), ...asked.values()]);
    next.textContent = wanted.length ? "Next" : "Update";
    const settled = `The answer is settled after ${counted(measured.size, "input")}.`;
    fill(prompt, h("b", wanted.length ? `Measure ${listed(wanted)}.` : settled));
    if (hasFocus) (asked.values().next().value?.control ?? next).focus();
  }

  function ask() {
    const row = Object.fromEntries(
      [...measured].map(([name, { control }]) => [name, control.read()]),
    );
    result.show(async () => {
      const reply = await request.send(row, { stepwise: rule.value, ...bandQuery(model) });
      show(reply.measure_next[0]);
      return [asked.size > 0 && h("small", "The best answer so far"), answer(model, reply)];
    });
  }

  function onsubmit(event) {
    event.preventDefault();
    const all = new Map([...measured, ...asked]);
    if (!areValid([...all.values()].map(({ control }) => control))) return;
    [measured, asked] = [all, new Map()];
    ask();
  }

  function restart() {
    [measured, asked] = [new Map(), new Map()];
    if (model.exposure) show([model.exposure.name]);
    else ask();
  }

  const form = h(
    "form.stack",
    { onsubmit },
    prompt,
    fields,
    request.dateOrder,
    h("p.row", next, h("button", { type: "button", onclick: restart }, "New case")),
  );
  const work = disclosure(
    "Try it on a case",
    field("Stopping rule", rule, null, "inline"),
    h("div.predict", form, h("div.result", result), request.curl),
  );
  work.addEventListener("toggle", restart, { once: true });
  return card(
    "Measure step by step",
    "Many cases are plain after a measurement or two. Leave empty what cannot be measured.",
    settingTable(report),
    work,
  );
}
