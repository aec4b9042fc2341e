// The controls that say how a job treats one column: what it is read as, its use and its cost.

import { h } from "../core/dom.js";
import { capitalised } from "../core/format.js";
import { field, select, setValue, valueOf } from "../widgets/fields.js";
import { numberInput } from "../widgets/number-input.js";

const LEFT_OUT = new Set(["identifier", "text", "constant", "empty"]);
const READINGS = [
  ["numeric", "As number"],
  ["categorical", "As category"],
];
const USES = [
  ["", "Input"],
  ["keep", "Always keep"],
  ["ignore", "Ignore"],
];
export const MOST_COST = 1e15;

export const isUsable = (column) => !LEFT_OUT.has(column.type);

export const namesOf = (dataset, test = () => true) =>
  dataset.columns.filter(test).map(({ name }) => name);

/** The names of the columns that `request` says something about. */
export const namedIn = ({ numeric = [], categorical = [], ignore = [], key_nodes = {} }) =>
  new Set(
    [numeric, categorical, ignore, key_nodes.keep ?? [], Object.keys(key_nodes.costs ?? {})].flat(),
  );

/** They start as in `request`. `roleOf()` says what the column is if it is no input, and
 * `groupOf()` which group it is paid for with. */
export function columnChoices(column, request, { roleOf, groupOf }) {
  const { name, type } = column;
  const lists = { ...request, keep: request.key_nodes?.keep };
  const menu = (choices) =>
    setValue(select(choices), choices.find(([list]) => lists[list]?.includes(name))?.[0]);
  const hasValues = type !== "constant" && type !== "empty";
  const reading = menu([["", capitalised(type)], ...(hasValues ? READINGS : [])]);
  const use = menu(USES);
  const cost = numberInput({ className: "short", placeholder: "1", max: MOST_COST });
  const costs = request.key_nodes?.costs ?? {};
  if (Object.hasOwn(costs, name)) cost.write(costs[name]);

  const isInput = () => !roleOf() && (isUsable(column) || Boolean(reading.value));
  const hasCost = () => isInput() && use.value !== "ignore" && !groupOf();
  const [readingField, useField, costField] = [
    [`Read ${name} as`, reading],
    [`Use of ${name}`, use],
    [`Cost of ${name}`, cost],
  ].map(([caption, control]) => field(caption, control, null, "bare"));
  const role = () => [
    roleOf() ?? "Left out",
    use.value === "keep" && h("small.mistake", "Only an input can be always kept."),
  ];

  return {
    cells: {
      reading: () => readingField,
      use: () => (isInput() ? useField : role()),
      cost: () =>
        hasCost() ? costField : groupOf() && h("small", `With ${groupOf().name || "its group"}`),
    },
    shape: () => [roleOf(), isInput(), hasCost(), groupOf()?.name],
    controls: () => (hasCost() ? [cost] : []),
    lists: () => [reading.value, isInput() && use.value],
    cost: () => (hasCost() ? valueOf(cost) : undefined),
  };
}
