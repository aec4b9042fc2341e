// Fields that stand for options of the API, each named by its path: `key_nodes.tolerance`.

import { h } from "../core/dom.js";
import { LABELS } from "../core/labels.js";
import { field, setValue, valueOf } from "./fields.js";

const controlsOf = (root) => [...root.querySelectorAll("[data-option]")];

export const optionAt = (request, name) =>
  name.split(".").reduce((at, part) => at?.[part], request);

export function option(name, control, hint, layout) {
  control.dataset.option = name;
  return field(LABELS.get(name), control, hint, layout);
}

export function writeOptions(root, request) {
  for (const control of controlsOf(root)) {
    setValue(control, optionAt(request, control.dataset.option));
  }
}

/** Adds to `request` the options under `root` that are in use and not empty. */
export function readOptions(root, request = {}) {
  for (const control of controlsOf(root)) {
    const value = control.matches(":enabled") ? valueOf(control) : undefined;
    if (value === undefined) continue;
    const parts = control.dataset.option.split(".");
    const last = parts.pop();
    parts.reduce((at, part) => (at[part] ??= {}), request)[last] = value;
  }
  return request;
}

/** Fields that are shown, checked and read only while `applies()`. */
export const onlyIf = (applies, ...fields) => h("fieldset.stack", { applies }, fields);

/** Call it after a change. Outer groups come first, so inner ones may depend on their fields. */
export function showWhatApplies(root) {
  for (const group of root.querySelectorAll("fieldset")) {
    if (group.applies) group.hidden = group.disabled = !group.applies();
  }
}
