// A box for a number. The browser's own drops what it cannot read: it makes 25 of 2,5.

import { h } from "../core/dom.js";
import { number } from "../core/format.js";
import { ambiguity, readings, unambiguous } from "../core/numbers.js";

const rounded = (value) => Number(value.toPrecision(15));

/**
 * `min` and `max` are allowed, and `above` and `below` are not; all are in the `unit` shown.
 * `read()` and `write()` are in the API's, which has shares where the page has "%".
 */
export function numberInput({ min = 0, max, above, below, isWhole, unit, ...properties } = {}) {
  const scale = unit === "%" ? 100 : 1;
  const amount = (value) => number(value) + (unit === "%" ? "%" : unit ? ` ${unit}` : "");
  const bounds = [
    above == null
      ? [(value) => value >= min, `at least ${amount(min)}`]
      : [(value) => value > above, `more than ${amount(above)}`],
    max != null && [(value) => value <= max, `at most ${amount(max)}`],
    below != null && [(value) => value < below, `less than ${amount(below)}`],
  ].filter(Boolean);
  const input = h("input", { inputMode: "decimal", autocomplete: "off", unit, ...properties });
  const typed = () => (unit ? input.value.trim().replace(new RegExp(`${unit}$`), "") : input.value);

  input.mistake = () => {
    if (!input.value.trim()) return "";
    const [value] = readings(typed());
    if (value == null) return `${input.caption} must be a number, such as ${isWhole ? 12 : 2.5}.`;
    if (ambiguity(typed())) return ambiguity(typed());
    if (isWhole && !Number.isInteger(value)) return `${input.caption} must be a whole number.`;
    const broken = bounds.find(([holds]) => !holds(value));
    return broken ? `${input.caption} must be ${broken[1]}.` : "";
  };
  input.read = () => {
    const found = readings(typed());
    return found.length === 1 ? rounded(found[0] / scale) : undefined;
  };
  input.write = (value) => (input.value = value == null ? "" : unambiguous(rounded(value * scale)));
  return input;
}
