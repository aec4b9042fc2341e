// The job's options that depend on its task: those of a forecast, and those of a table.

import { checklist, field, nameInput, select, setValue } from "../widgets/fields.js";
import { numberInput } from "../widgets/number-input.js";
import { onlyIf, option } from "../widgets/options.js";
import { isUsable, namesOf } from "./column-choices.js";

const GAPS = [
  ["", "Detect"],
  ["missing", "Missing"],
  ["zero", "Zero, as a day with no sales"],
];
const VALIDATIONS = [
  ["", "Detect groups and drift over time"],
  ["shuffle", "Rows are independent"],
  ["group", "Rows come in groups"],
  ["time", "Rows come in order of time"],
];

export function forecastFields(dataset) {
  const dates = namesOf(dataset, ({ type }) => type === "datetime");
  const others = namesOf(dataset, ({ type }) => type !== "datetime");
  const time = nameInput([...dates, ...others], "Choose a column…", { required: true });
  time.write = (name) => (time.value = name ?? dates[0] ?? "");
  const horizon = numberInput({ required: true, min: 1, max: 10_000, isWhole: true });
  const candidates = namesOf(dataset, (column) => isUsable(column) && column.type !== "datetime");
  return [
    option("forecast.time", time),
    option("forecast.horizon", horizon),
    option(
      "forecast.series",
      nameInput(others, "It is one series"),
      "What tells several series apart, such as a shop",
    ),
    option("forecast.covariates", checklist("those known ahead", candidates)),
    option("forecast.gaps", select(GAPS)),
  ];
}

/** They start as in `request`. */
export function validationFields(dataset, { validation }) {
  const kind = setValue(select(VALIDATIONS), VALIDATIONS.find(([name]) => validation?.[name])?.[0]);
  const names = namesOf(dataset, ({ type }) => type !== "empty");
  const column = () => nameInput(names, "Choose a column…", { required: true });
  const forKind = (name, control, hint) =>
    onlyIf(() => kind.value === name, option(`validation.${name}`, control, hint));
  // The menu itself stands for this option, which has nothing more to choose.
  Object.assign(kind, { read: () => kind.value === "shuffle" || undefined, write() {} });
  kind.dataset.option = "validation.shuffle";
  return [
    field("Validation", kind, "Which rows are held out to test the model"),
    forKind("group", column(), "Rows of one batch or patient are tested together"),
    forKind("time", column(), "Later rows test what earlier ones taught"),
  ];
}

/** What `request` makes of a column, if that is not an input. */
export function roleIn({ target, forecast, validation, weight, exposure }, name) {
  if ([target].flat().includes(name)) return "Target";
  if (name === validation?.group) return "Groups the rows";
  if (name === weight) return "Weight";
  if (name === exposure) return "Exposure";
  if (!forecast) return undefined;
  if (name === forecast.time) return "Time";
  if (name === forecast.series) return "Series";
  return forecast.covariates.includes(name) ? undefined : "Not used";
}
