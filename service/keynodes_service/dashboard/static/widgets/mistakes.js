// What is wrong with a field, as a sentence beside it. A control's `mistake()` gives its own.

import { fill } from "../core/dom.js";
import { sentence } from "./feedback.js";

function mistakeOf(control) {
  if (control.matches(":disabled")) return "";
  if (control.required && !control.value.trim()) return `${control.caption} is needed.`;
  return control.mistake?.() ?? "";
}

function say(control, words) {
  control.ariaInvalid = words ? "true" : null;
  fill(control.complaint, sentence(words));
}

function reveal(control) {
  const fold = control.closest("details");
  if (fold) fold.open = true;
  control.focus();
}

/** Says the mistake once the control is left, and takes it back as soon as typing goes on. */
export function watchMistakes(control) {
  control.addEventListener("input", () => say(control, ""));
  control.addEventListener("change", () => say(control, mistakeOf(control)));
}

export const controlsIn = (root) =>
  [...root.querySelectorAll("input, select, fieldset")].filter((control) => control.complaint);

/** Whether all are right. It goes to the first mistake, or throws it if that is off the page. */
export function areValid(controls, { focus = true } = {}) {
  for (const control of controls) say(control, mistakeOf(control));
  const wrong = controls.find(mistakeOf);
  if (wrong?.isConnected === false) throw new Error(mistakeOf(wrong));
  if (wrong && focus) reveal(wrong);
  return !wrong;
}

/** Puts a refusal beside the control whose option it names, or else throws it. */
export function showRefusal(controls, error) {
  const isNamed = ({ dataset: { option } }) =>
    error.message.includes(`\`${option}\``) || error.message.startsWith(`${option}: `);
  const named = controls.find((control) => isNamed(control) && control.matches(":enabled"));
  if (error.status !== 422 || !named) throw error;
  say(named, error.message.replace(/^([\w.]+): /, "`$1`: "));
  reveal(named);
}
