// How each column was read, and what the job should do with it.

import { fill, h } from "../core/dom.js";
import { listed, number, range } from "../core/format.js";
import { numberInput, select, valueOf } from "../widgets/fields.js";
import { badge } from "../widgets/layout.js";
import { table } from "../widgets/table.js";

const LEFT_OUT = new Set(["identifier", "text", "constant", "empty"]);
const USES = [
  ["", "Input"],
  ["keep", "Always keep"],
  ["categorical", "As category"],
  ["ignore", "Ignore"],
];
const LEFT_OUT_USES = [
  ["", "Left out"],
  ["categorical", "As category"],
];

export const isUsable = (column) => !LEFT_OUT.has(column.type);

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

/** `choices()` gives the job's fields; they start as in the request `earlier`. */
export function columnTable(dataset, earlier) {
  const named = (use, names = []) => names.map((name) => [name, use]);
  const uses = new Map([
    ...named("keep", earlier.key_nodes?.keep),
    ...named("categorical", earlier.categorical),
    ...named("ignore", earlier.ignore),
  ]);
  const costs = new Map(Object.entries(earlier.key_nodes?.costs ?? {}));

  const use = (column) =>
    select(isUsable(column) ? USES : LEFT_OUT_USES, {
      ariaLabel: `Use of ${column.name}`,
      value: uses.get(column.name) ?? "",
      onchange: ({ target }) => uses.set(column.name, target.value),
    });
  const cost = ({ name }) =>
    numberInput({
      className: "short",
      ariaLabel: `Cost of ${name}`,
      placeholder: "1",
      value: costs.get(name) ?? "",
      oninput: ({ target }) => costs.set(name, valueOf(target)),
    });
  const type = (column) => badge(column.type, isUsable(column) ? "usable" : "unused");
  const name = (column, isEditing) => [
    column.name,
    h(isEditing ? "small" : "small.narrow", values(column)),
  ];

  const element = h("div.stack");
  function draw(isEditing) {
    const columns = [
      ["Column", (column) => name(column, isEditing)],
      ["Read as", type, isEditing ? "wide" : ""],
      !isEditing && ["Values", values, "wide muted"],
      ["Missing", ({ missing }) => number(missing || null), isEditing ? "figure wide" : "figure"],
      isEditing && ["Use", use],
      isEditing && ["Cost", cost],
    ];
    fill(
      element,
      isEditing
        ? h(
            "p.muted",
            "A cost is what one measurement takes, in any unit. A costly input is dropped sooner.",
          )
        : h("p", h("button.link", { onclick: edit }, "Ignore columns, or say what they cost")),
      table("Columns", columns, dataset.columns, { pageSize: 40, nameOf: ({ name }) => name }),
    );
  }
  function edit() {
    draw(true);
    element.querySelector("select").focus();
  }
  draw(uses.size + costs.size > 0);

  element.choices = () => {
    const having = (wanted) => [...uses].filter(([, use]) => use === wanted).map(([name]) => name);
    return {
      ignore: having("ignore"),
      categorical: having("categorical"),
      keep: having("keep"),
      costs: Object.fromEntries(costs),
    };
  };
  return element;
}
