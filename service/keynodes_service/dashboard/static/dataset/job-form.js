// The form that starts a job. A field left empty is left to the service.

import { links } from "../core/addresses.js";
import { post } from "../core/api.js";
import { h } from "../core/dom.js";
import { action, outcome, warnings } from "../widgets/feedback.js";
import {
  checklist,
  field,
  nameInput,
  numberInput,
  radios,
  select,
  valueOf,
} from "../widgets/fields.js";
import { disclosure } from "../widgets/layout.js";
import { isUsable } from "./columns.js";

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
  ["auto", "Automatic"],
  ["classic", "Classic back-propagation"],
  ["improved", "Improved back-propagation"],
  ["self_adjusting", "Self-adjusting network"],
];

// What the form and the table of columns have a control for.
const OFFERED = `dataset_id target effort task model time_limit_seconds ignore categorical forecast
  validation key_nodes.keep key_nodes.costs key_nodes.tolerance algorithm.preset`.split(/\s+/);

/** A job that came through the API may have set more than the form can show. */
function notCarriedOver(earlier) {
  const names = Object.entries(earlier).flatMap(([name, value]) =>
    name === "key_nodes" || name === "algorithm"
      ? Object.keys(value).map((part) => `${name}.${part}`)
      : [name],
  );
  const lost = names.filter((name) => !OFFERED.includes(name)).map((name) => `\`${name}\``);
  return lost.length ? [`That job also set ${lost.join(", ")}, which this form leaves out.`] : [];
}

const namesOf = (dataset, test) => dataset.columns.filter(test).map(({ name }) => name);

function forecastFields(dataset, earlier = {}) {
  const dates = namesOf(dataset, ({ type }) => type === "datetime");
  const others = namesOf(dataset, ({ type }) => type !== "datetime");
  const time = nameInput([...dates, ...others], "Choose a column…", {
    required: true,
    value: earlier.time ?? dates[0] ?? "",
  });
  const horizon = numberInput({ required: true, min: 1, step: 1, value: earlier.horizon ?? "" });
  const series = nameInput(others, "It is one series", { value: earlier.series ?? "" });
  const candidates = namesOf(dataset, (column) => isUsable(column) && column.type !== "datetime");
  const covariates = checklist("Known ahead of time", candidates, earlier.covariates);
  const group = h(
    "fieldset.stack",
    field("Time column", time),
    field("Steps to forecast", horizon),
    field("Series column", series, "What tells several series apart, such as a shop"),
    covariates,
  );
  group.request = () => ({
    time: time.value,
    horizon: valueOf(horizon),
    series: valueOf(series),
    covariates: covariates.value,
  });
  return group;
}

function tableFields(dataset, earlier) {
  const numbers = namesOf(dataset, ({ type }) => type === "number");
  const targets = checklist("Also predict", numbers, [earlier.target].flat().slice(1));
  const columns = namesOf(dataset, ({ type }) => type !== "empty");
  const group = nameInput(columns, "None", { value: earlier.validation?.group ?? "" });
  const time = nameInput(columns, "None", { value: earlier.validation?.time ?? "" });
  const element = h(
    "fieldset.stack",
    targets,
    field("Rows are grouped by", group, "Rows of one batch or patient are tested together"),
    field("Rows are ordered by", time, "Later rows test what earlier ones taught"),
  );
  element.targets = () => targets.value;
  element.validation = () => ({ group: valueOf(group), time: valueOf(time) });
  return element;
}

/** `choices()` gives what the table of columns holds. The fields start as in `earlier`. */
export function jobForm(dataset, choices, earlier, signal) {
  const target = nameInput(
    namesOf(dataset, () => true),
    "Choose a column…",
    {
      required: true,
      value: [earlier.target].flat()[0] ?? "",
    },
  );
  const effort = radios("Effort", EFFORTS, earlier.effort ?? "balanced");
  const task = select(TASKS, {
    value: earlier.forecast ? "forecasting" : (earlier.task ?? ""),
    onchange: showFieldsOfTask,
  });
  const forecast = forecastFields(dataset, earlier.forecast ?? undefined);
  const forTables = tableFields(dataset, earlier);
  const name = h("input", { value: earlier.model ?? "", placeholder: "From the file and target" });
  const tolerated = earlier.key_nodes?.tolerance;
  const tolerance = numberInput({
    placeholder: "1",
    value: tolerated == null ? "" : Number((100 * tolerated).toPrecision(12)),
  });
  const seconds = numberInput({ placeholder: "None", value: earlier.time_limit_seconds ?? "" });
  const preset = select(PRESETS, { value: earlier.algorithm?.preset ?? "auto" });
  const result = outcome();

  function showFieldsOfTask() {
    forTables.hidden = forTables.disabled = task.value === "forecasting";
    forecast.hidden = forecast.disabled = !forTables.hidden;
  }

  async function submit() {
    const { keep, costs, ...columns } = choices();
    const targets = [...new Set([target.value, ...(forTables.hidden ? [] : forTables.targets())])];
    const json = {
      dataset_id: dataset.id,
      target: targets.length > 1 ? targets : target.value,
      effort: effort.value,
      task: valueOf(task),
      model: name.value.trim() || undefined,
      time_limit_seconds: valueOf(seconds),
      ...columns,
      key_nodes: { keep, costs, tolerance: tolerance.value ? valueOf(tolerance) / 100 : undefined },
      algorithm: { preset: preset.value },
      ...(forTables.hidden
        ? { forecast: forecast.request() }
        : { validation: forTables.validation() }),
    };
    const job = await post("v1/jobs", { json });
    if (!signal.aborted) location.hash = links.job(job.id);
  }

  const more = disclosure(
    "Forecasting and other options",
    field("Task", task),
    forecast,
    field("Model name", name, "A name used before gets its next version"),
    h(
      "div.fields",
      field("Tolerance, %", tolerance, "Error to give up"),
      field("Time limit, s", seconds, "The best so far is kept"),
    ),
    field("Method", preset),
    forTables,
  );
  showFieldsOfTask();
  more.open = forTables.hidden;
  // The browser cannot point at a mistake in a field that is folded away.
  more.addEventListener("invalid", () => (more.open = true), true);
  return h(
    "form.stack",
    { onsubmit: action(result, submit, "Starting…") },
    warnings(notCarriedOver(earlier)),
    field("Column to predict", target),
    effort,
    more,
    result,
    h("button.primary", "Train"),
  );
}
