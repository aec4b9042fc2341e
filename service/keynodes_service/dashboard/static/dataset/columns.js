// How each column was read, and what the job should do with it.

import { fill, h } from "../core/dom.js";
import { listed, number, range } from "../core/format.js";
import { badge } from "../widgets/layout.js";
import { controlsIn } from "../widgets/mistakes.js";
import { numberInput } from "../widgets/number-input.js";
import { option, readOptions, writeOptions } from "../widgets/options.js";
import { table } from "../widgets/table.js";
import { MOST_COST, columnChoices, isUsable, namedIn, namesOf } from "./column-choices.js";
import { groupList } from "./groups.js";

function values(column) {
  if (column.earliest) {
    const day = (time) => time.replace(/T00:00:00Z?$/, "");
    return `${day(column.earliest)} to ${day(column.latest)}`;
  }
  if (column.levels) {
    const shown = listed(column.levels.slice(0, 4));
    return column.level_count > 4 ? `${number(column.level_count)} values: ${shown}…` : shown;
  }
  if (column.min == null) return "";
  if (column.min === column.max) return number(column.min);
  return `${range(column.min, column.max)}, mean ${number(column.mean, column.max - column.min)}`;
}

const missing = (column) => [
  number(column.missing || null),
  column.missing_codes && h("small", ` with ${listed(column.missing_codes.map(String), 3)}`),
];

const withValues = (small) => (column) => [column.name, h(small, values(column))];

const AS_READ = [
  ["Column", withValues("small.narrow")],
  ["Read as", (column) => badge(column.type, isUsable(column) ? "usable" : "unused")],
  ["Values", values, "wide muted"],
  ["Missing", missing, "figure"],
];

/**
 * It starts as in `request`, and `addTo(request)` writes its choices there. `roleOf(name)` says
 * what the rest of the form makes of a column; call `redraw()` when that may have changed.
 */
export function columnTable(dataset, request, roleOf) {
  const groups = groupList(namesOf(dataset), request.key_nodes?.groups);
  const budget = numberInput({ className: "short", placeholder: "None", max: MOST_COST });
  const prices = h(
    "div.stack",
    groups,
    option("key_nodes.budget", budget, "Adds a variant: the most accurate that costs no more"),
  );
  writeOptions(prices, request);

  // Made when first needed, since a table may have thousands of columns.
  const made = new Map();
  function choicesOf(column) {
    const { name } = column;
    const groupOf = () => groups.read().find(({ inputs }) => inputs.includes(name));
    const context = { roleOf: () => roleOf(name), groupOf };
    if (!made.has(name)) made.set(name, columnChoices(column, request, context));
    return made.get(name);
  }
  const named = namedIn(request);
  for (const column of dataset.columns) if (named.has(column.name)) choicesOf(column);

  const element = h("div.stack");
  const tableOf = (columns) =>
    table("Columns", columns, dataset.columns, { pageSize: 40, nameOf: ({ name }) => name });
  let editable, drawn;

  function edit() {
    const cell = (kind) => (column) => choicesOf(column).cells[kind]();
    editable = tableOf([
      ["Column", withValues("small")],
      ["Read as", cell("reading")],
      ["Use", cell("use")],
      ["Cost", cell("cost")],
    ]);
    editable.classList.add("editable");
    const about =
      "A cost is what one measurement takes, in any unit. A costly input is dropped sooner.";
    fill(element, h("p.muted", about), editable, prices);
    element.redraw();
  }

  // Only if a row would differ, since a menu that is redrawn under the pointer does not open.
  element.redraw = () => {
    const shape = JSON.stringify([...made.values()].map((choices) => choices.shape()));
    if (shape === drawn) return;
    // First, since moving a box that is being typed in fires its `change`, which comes back here.
    drawn = shape;
    editable?.update();
  };
  element.oninput = element.onchange = element.redraw;
  element.controls = () => [
    ...[...made.values()].flatMap((choices) => choices.controls()),
    ...controlsIn(prices),
  ];
  element.addTo = (request) => {
    const keyNodes = (request.key_nodes ??= {});
    for (const [name, choices] of made) {
      for (const list of choices.lists().filter(Boolean)) {
        ((list === "keep" ? keyNodes : request)[list] ??= []).push(name);
      }
    }
    keyNodes.costs = Object.fromEntries([...made].map(([name, choices]) => [name, choices.cost()]));
    if (groups.read().length) keyNodes.groups = groups.read();
    readOptions(prices, request);
  };

  if (made.size || groups.read().length || budget.value) edit();
  else {
    const onclick = () => {
      edit();
      element.querySelector("select").focus();
    };
    const words = "Change how columns are used, or say what they cost";
    fill(element, h("p", h("button.link", { type: "button", onclick }, words)), tableOf(AS_READ));
  }
  return element;
}
