// What the job should minimise and decide: row weights, the loss, and the rule for two classes.

import { fill, h } from "../core/dom.js";
import { field, menuItems, nameInput, select, setValue } from "../widgets/fields.js";
import { numberInput } from "../widgets/number-input.js";
import { onlyIf, option } from "../widgets/options.js";
import { MOST_COST, namesOf } from "./column-choices.js";

const LOSSES = [
  ["", "Automatic: the mean"],
  ["squared", "Squared: the mean"],
  ["absolute", "Absolute: the median"],
  ["quantile", "Quantile"],
  ["poisson", "Poisson: counts"],
  ["tweedie", "Tweedie: amounts with zeros"],
];
const AIMS = [
  ["", "Name the likelier class"],
  ["sensitivity", "Catch a share of the positives"],
  ["precision", "Have a share of the alarms right"],
  ["costs", "Make mistakes cost least"],
  ["threshold", "Use a fixed probability"],
];

const shareInput = () => numberInput({ required: true, above: 0, below: 100, unit: "%" });

/** The column's values, if it has just two. */
function twoClassesOf({ levels, min, max, mean, std } = {}) {
  if (levels) return levels.length === 2 ? levels : [];
  // Only a column of two values has the greatest variance that its range and mean allow.
  return std > 0 && std ** 2 > (1 - 1e-9) * (max - mean) * (mean - min) ? [min, max] : [];
}

function boundFields({ bounds }) {
  const choices = [
    ["", "Detect, such as never negative"],
    ["given", "Set them"],
  ];
  const kind = setValue(select(choices), bounds && "given");
  const ends = [0, 1].map(() => numberInput({ placeholder: "None", min: -Infinity }));
  const pair = h("fieldset.fields", field("Least", ends[0]), field("Greatest", ends[1]));
  pair.read = () => ends.map((end) => end.read() ?? null);
  pair.write = (given) => ends.forEach((end, index) => end.write(given?.[index]));
  return [field("Limits", kind), onlyIf(() => kind.value, option("bounds", pair))];
}

function lossFields(numbers, request) {
  const loss = select(LOSSES);
  const isOneOf =
    (...names) =>
    () =>
      names.includes(loss.value);
  return [
    option("loss", loss),
    onlyIf(isOneOf("", "squared", "absolute", "quantile"), boundFields(request)),
    onlyIf(
      isOneOf("quantile"),
      option("quantile", shareInput(), "The share of outcomes to lie under the prediction"),
    ),
    onlyIf(
      isOneOf("tweedie"),
      option("tweedie_power", numberInput({ placeholder: "1.5", above: 1, below: 2 })),
    ),
    onlyIf(
      isOneOf("poisson", "tweedie"),
      option(
        "exposure",
        nameInput(numbers, "None"),
        "It multiplies the prediction, as years insured do",
      ),
    ),
  ];
}

function decisionFields(target, classes, { decision }) {
  const aim = setValue(select(AIMS), AIMS.find(([name]) => decision?.[name] != null)?.[0]);
  const positive = select([]);
  positive.read = () => classes()[positive.selectedIndex - 1];
  positive.write = (label) => {
    fill(
      positive,
      menuItems([["", "Yes, true or 1; or else the rarer"], ...classes().map(String)]),
    );
    positive.value = label ?? "";
  };
  target.addEventListener("change", () => setValue(positive));
  const price = () => numberInput({ required: true, above: 0, max: MOST_COST });
  const forAim = (name, ...fields) => onlyIf(() => aim.value === name, fields);
  return [
    field("Decision", aim),
    onlyIf(() => aim.value, option("decision.positive", positive)),
    forAim("sensitivity", option("decision.sensitivity", shareInput())),
    forAim("precision", option("decision.precision", shareInput())),
    forAim("threshold", option("decision.threshold", shareInput())),
    forAim(
      "costs",
      h(
        "div.fields",
        option("decision.costs.false_negative", price()),
        option("decision.costs.false_positive", price()),
      ),
    ),
  ];
}

/** Which are offered follows the controls `target` and `task`. They start as in `request`. */
export function objectiveFields(dataset, target, task, request) {
  const numbers = namesOf(dataset, ({ mean }) => mean != null);
  const column = () => dataset.columns.find(({ name }) => name === target.value);
  const classes = () => twoClassesOf(column());
  const mayBeNumber = () => task.value === "regression" || (!task.value && !column()?.levels);
  return [
    option(
      "weight",
      nameInput(numbers, "All rows count alike"),
      "A column that says how much each row counts",
    ),
    onlyIf(mayBeNumber, lossFields(numbers, request)),
    onlyIf(
      () => task.value !== "regression" && classes().length,
      decisionFields(target, classes, request),
    ),
  ];
}
