// The options that override how a file is read.

import { h } from "../core/dom.js";
import { field, numberInput, select } from "../widgets/fields.js";

const SEPARATORS = [
  [",", "Comma"],
  [";", "Semicolon"],
  ["tab", "Tab"],
  ["|", "Bar"],
  [" ", "Space"],
];
const DECIMALS = [
  [".", "Point, as 1.5"],
  [",", "Comma, as 1,5"],
];
const DATE_ORDERS = [
  ["day_first", "Day first, as 25/03"],
  ["month_first", "Month first, as 03/25"],
];

/** Fields that are left empty show what was `assumed`. The group's `value` is a query. */
export function readOptions(assumed = {}, given = {}) {
  const detected = (name, choices = []) => {
    const value = assumed[name] === "\t" ? "tab" : assumed[name];
    return value == null ? "Detect" : `${new Map(choices).get(value) ?? value} (detected)`;
  };
  const choice = (name, choices) =>
    select([["", given[name] ? "Detect" : detected(name, choices)], ...choices], { name });
  const typed = (name) => ({ name, placeholder: given[name] ? "Detect" : detected(name) });
  const group = h(
    "fieldset.fields",
    { ariaLabel: "How to read the file" },
    field("Separator", choice("separator", SEPARATORS)),
    field("Decimal mark", choice("decimal", DECIMALS)),
    field("Date order", choice("date_order", DATE_ORDERS)),
    field("Header row", numberInput({ ...typed("header_row"), step: 1 }), "0 if there is none"),
    field("Sheet", h("input", typed("sheet")), "Its name, or number from 1"),
    field("Encoding", h("input", typed("encoding")), "Such as cp1251"),
  );
  const controls = Array.from(group.elements);
  for (const control of controls) control.value = given[control.name] ?? "";
  const get = () => Object.fromEntries(controls.map(({ name, value }) => [name, value]));
  return Object.defineProperty(group, "value", { get });
}
