// The form that starts a job. A field left empty is left to the service.

import { links } from "../core/addresses.js";
import { post } from "../core/api.js";
import { h } from "../core/dom.js";
import { LABELS } from "../core/labels.js";
import { action, outcome, warnings } from "../widgets/feedback.js";
import { checklist, field, nameInput, radios, select, valueOf } from "../widgets/fields.js";
import { card, disclosure } from "../widgets/layout.js";
import { areValid, controlsIn, showRefusal } from "../widgets/mistakes.js";
import { numberInput } from "../widgets/number-input.js";
import { onlyIf, option, readOptions, showWhatApplies, writeOptions } from "../widgets/options.js";
import { namesOf } from "./column-choices.js";
import { columnTable } from "./columns.js";
import { loadDraft, respelt, saveDraft } from "./draft.js";
import { modelNameInput, replacementNotice } from "./model-name.js";
import { objectiveFields } from "./objective-fields.js";
import { forecastFields, roleIn, validationFields } from "./task-fields.js";

const EFFORTS = [
  ["fast", "Fast", "Ranks the inputs, and keeps them all"],
  ["balanced", "Balanced", "Finds the key nodes"],
  ["best", "Best", "Takes longer, for the least error"],
];
const TASKS = [
  ["", "Decide from the target"],
  ["regression", "Predict a number"],
  ["classification", "Predict a class"],
  ["forecasting", "Forecast a series"],
];
const PRESETS = [
  ["", "Automatic"],
  ["classic", "Classic back-propagation"],
  ["improved", "Improved back-propagation"],
  ["self_adjusting", "Self-adjusting network"],
];

/** The paths of what `request` sets, down to those that have a label. */
const optionsIn = (request, prefix = "") =>
  Object.entries(request).flatMap(([part, value]) => {
    const name = prefix + part;
    if (value == null) return [];
    const isSection = value.constructor === Object && !LABELS.has(name);
    return isSection ? optionsIn(value, `${name}.`) : [name];
  });

/** A job that came through the API may have set more than the form can show. */
function notCarriedOver(request) {
  const lost = optionsIn(request).filter((name) => name !== "dataset_id" && !LABELS.has(name));
  const names = lost.map((name) => `\`${name}\``).join(", ");
  return warnings(names ? [`That job also set ${names}, which this form leaves out.`] : []);
}

/** A folded section hides no choice: it starts open if `request` sets anything in it. */
function openIfUsed(section, request) {
  const given = new Set(optionsIn(request));
  section.open = controlsIn(section).some(
    (control) => given.has(control.dataset.option) && String(valueOf(control) ?? ""),
  );
}

/** The form's own card, and the table of columns, which is part of it. */
export function jobForm(dataset, signal) {
  const draft = respelt(loadDraft(dataset.id), dataset);
  const [firstTarget, ...otherTargets] = [draft.target].flat();
  const target = nameInput(namesOf(dataset), "Choose a column…", { required: true });
  const others = checklist(
    "other targets",
    namesOf(dataset, ({ type }) => type === "number"),
  );
  const [task, name] = [select(TASKS), modelNameInput()];
  const isForecast = () => task.value === "forecasting";
  const more = disclosure(
    "Forecasting and other options",
    option("task", task),
    onlyIf(isForecast, forecastFields(dataset)),
    option("model", name, "A name used before gets its next version"),
    h(
      "div.fields",
      option(
        "key_nodes.tolerance",
        numberInput({ placeholder: "1", max: 1000, unit: "%" }),
        "Error to give up",
      ),
      option(
        "time_limit_seconds",
        numberInput({ placeholder: "None", above: 0, unit: "s" }),
        "The best so far is kept",
      ),
    ),
    option("algorithm.preset", select(PRESETS)),
    onlyIf(() => !isForecast(), field("Also predict", others), validationFields(dataset, draft)),
  );
  const objective = disclosure(
    "Weights, loss and decision",
    objectiveFields(dataset, target, task, draft),
  );
  const replacement = replacementNotice(() => {
    name.value = "";
    onChange();
  });
  const [result, train] = [outcome(), h("button.primary", "Train")];
  const form = h(
    "form.stack",
    { noValidate: true, onsubmit: action(result, submit, "Starting…") },
    notCarriedOver(draft),
    option("target", target),
    option("effort", radios(EFFORTS, "balanced")),
    more,
    onlyIf(() => !isForecast(), objective),
    replacement,
    result,
    train,
    firstTarget != null && h("button.link", { type: "button", onclick: clear }, "Clear the form"),
  );

  function clear() {
    saveDraft(dataset.id, {});
    dispatchEvent(new HashChangeEvent("hashchange"));
  }

  function ownOptions() {
    const request = readOptions(form);
    const targets = [...new Set([request.target, ...(isForecast() ? [] : valueOf(others))])];
    return { ...request, target: targets.length > 1 ? targets : request.target };
  }

  function wholeRequest() {
    const request = ownOptions();
    columns.addTo(request);
    return request;
  }

  async function showReplacement() {
    const replaced = await replacement.check(own);
    train.textContent = replaced ? `Train and replace ${replaced}` : "Train";
  }

  function onChange() {
    showWhatApplies(form);
    own = ownOptions();
    columns.redraw();
    saveDraft(dataset.id, wholeRequest());
    showReplacement();
  }

  async function submit() {
    const controls = [...controlsIn(form), ...columns.controls()];
    if (!areValid(controls)) return;
    // A name that was typed a moment ago may turn out to be another model's.
    const pressed = train.textContent;
    await showReplacement();
    if (train.textContent !== pressed && train.textContent !== "Train") return;
    try {
      const job = await post("v1/jobs", { json: { ...wholeRequest(), dataset_id: dataset.id } });
      if (!signal.aborted) location.hash = links.job(job.id);
    } catch (error) {
      showRefusal(controls, error);
    }
  }

  const start = {
    ...draft,
    target: firstTarget,
    task: draft.forecast ? "forecasting" : draft.task,
  };
  writeOptions(form, start);
  others.write(otherTargets);
  showWhatApplies(form);
  for (const section of [more, objective]) openIfUsed(section, start);
  more.open ||= otherTargets.length > 0;
  let own = ownOptions();
  const columns = columnTable(dataset, draft, (column) => roleIn(own, column));
  showReplacement();
  form.oninput = form.onchange = onChange;
  for (const type of ["input", "change"]) {
    columns.addEventListener(type, () => saveDraft(dataset.id, wholeRequest()));
  }
  return [card("Train a model", null, form), columns];
}
