// The field for one of a model's inputs.

import { h } from "../core/dom.js";
import { digitsFor, isoTime, range } from "../core/format.js";
import { ambiguity, readings, unambiguous } from "../core/numbers.js";
import { field, select } from "../widgets/fields.js";

// A number with a sign, currency or unit around it, which the service knows how to read.
const AMOUNT = /^(\D*?)([.,]?\d(?:[\d.,'’\s]*\d)?)(\D*)$/;

function categoryMenu({ levels, typical }) {
  const choices = [...levels.map((level, index) => [index, String(level)]), ["", "(missing)"]];
  const menu = select(choices, { value: typical == null ? "" : levels.indexOf(typical) });
  menu.read = () => levels[menu.value] ?? null;
  return menu;
}

const textBox = (value) => h("input", { value, placeholder: "Missing", autocomplete: "off" });

function dateBox({ typical }) {
  const box = textBox(typical ?? "");
  box.read = () => box.value.trim() || null;
  return box;
}

/** All but a plain number goes as text with a decimal point, for the service to read or refuse. */
function amountBox({ typical, minimum, maximum }) {
  const rounded = () => Number(typical.toPrecision(digitsFor(typical, (maximum - minimum) / 100)));
  const box = textBox(typeof typical === "number" ? unambiguous(rounded()) : (typical ?? ""));
  box.mistake = () => ambiguity(box.value.match(AMOUNT)?.[2] ?? "");
  box.read = () => {
    const text = box.value.trim();
    const plain = (_, before, digits, after) => before + (readings(digits)[0] ?? digits) + after;
    return readings(text)[0] ?? (text.replace(AMOUNT, plain) || null);
  };
  return box;
}

/** By name: the inputs, and the exposure, which every request must hold beside them. */
export const requestColumns = ({ inputs, exposure }) =>
  new Map([...inputs, exposure].filter(Boolean).map((column) => [column.name, column]));

/** Its `control` starts at a typical value unless `isBlank`, and reads null if it is missing. */
export function inputField(described, { isBlank } = {}) {
  const input = isBlank ? { ...described, typical: null } : described;
  const ends = [input.minimum, input.maximum];
  const [control, seen] = {
    category: () => [categoryMenu(input)],
    datetime: () => [dateBox(input), ends.map(isoTime).join(" to ")],
    number: () => [amountBox(input), range(...ends)],
  }[input.type]();
  return Object.assign(field(input.name, control, seen), { control });
}
