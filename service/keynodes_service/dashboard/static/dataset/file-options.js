// The options that override how a file is read.

import { h } from "../core/dom.js";
import { select } from "../widgets/fields.js";
import { numberInput } from "../widgets/number-input.js";
import { option, writeOptions } from "../widgets/options.js";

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
export const DATE_ORDERS = [
  ["day_first", "Day first, as 25/03"],
  ["month_first", "Month first, as 03/25"],
];

/** It starts with the codes that were found. Emptied, it says that there are none. */
function codesInput(columns) {
  const found = [...new Set(columns.flatMap((column) => column.missing_codes ?? []))].join(", ");
  const input = h("input", { placeholder: found ? "None" : "Detect" });
  let given;
  input.write = (codes) => (input.value = (given = codes) ?? found);
  input.read = () => (given == null && input.value === found ? undefined : input.value.trim());
  return input;
}

/** They start as `given`, and those left empty show what was assumed of `dataset`. */
export function fileOptions({ assumed = {}, columns = [] } = {}, given = {}) {
  const detected = (name, choices = []) => {
    const value = assumed[name] === "\t" ? "tab" : assumed[name];
    if (value == null || given[name] != null) return "Detect";
    return `${new Map(choices).get(value) ?? value} (detected)`;
  };
  const menu = (name, choices) => option(name, select([["", detected(name, choices)], ...choices]));
  const typed = (name, hint) => option(name, h("input", { placeholder: detected(name) }), hint);
  const headerRow = numberInput({ placeholder: detected("header_row"), isWhole: true, max: 1e4 });
  const [mayBeText, mayBeWorkbook] = ["csv", "workbook"].map(
    (format) => (assumed.format ?? format) === format,
  );
  const sheets = assumed.sheets?.map((name) => [name, name]);
  const group = h(
    "fieldset.fields",
    { ariaLabel: "How to read the file" },
    mayBeText && menu("separator", SEPARATORS),
    menu("decimal", DECIMALS),
    menu("date_order", DATE_ORDERS),
    (mayBeText || mayBeWorkbook) && option("header_row", headerRow, "0 if there is none"),
    mayBeWorkbook &&
      (sheets ? menu("sheet", sheets) : typed("sheet", "Its name, or number from 1")),
    mayBeText && typed("encoding", "Such as cp1251"),
    option("missing", codesInput(columns), "Such as -999, unknown"),
  );
  writeOptions(group, given);
  return group;
}
