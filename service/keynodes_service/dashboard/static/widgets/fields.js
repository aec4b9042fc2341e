// Form controls with their labels. One whose value is not its text has `read()` and `write()`.

import { fill, h } from "../core/dom.js";
import { number } from "../core/format.js";
import { watchMistakes } from "./mistakes.js";

const LONGEST_MENU = 1000;
const MOST_BOXES = 50;

let count = 0;

/** The layout is `stacked`, `inline`, `ticked` for a tick box, or `bare` to hide the label. */
export function field(caption, control, hint, layout = "stacked") {
  const id = `field-${++count}`;
  const complaint = h("small.mistake", { ariaLive: "polite" });
  const notes = h("div", { id: `${id}-notes` }, complaint, hint && h("small", hint));
  Object.assign(control, { id, caption, complaint });
  control.setAttribute("aria-describedby", notes.id);
  watchMistakes(control);
  if (control.matches("fieldset")) {
    control.prepend(h("legend", caption));
    return h("div.field", control, notes);
  }
  const label = h("label", { htmlFor: id }, caption, control.unit && `, ${control.unit}`);
  return h(`div.field.${layout}`, label, control, notes);
}

/** Undefined if it is empty, so that JSON leaves the field out and the service's default holds. */
export const valueOf = (control) => (control.read ? control.read() : control.value || undefined);

export function setValue(control, value) {
  if (control.write) control.write(value);
  else control.value = value ?? "";
  // A value that the menu lacks, such as a column of another file.
  if (control.selectedIndex === -1) control.selectedIndex = 0;
  return control;
}

/** Each choice is a string, or `[value, label]`. */
export const menuItems = (choices) =>
  choices.map((choice) => {
    const [value, label] = Array.isArray(choice) ? choice : [choice, choice];
    return h("option", { value }, label);
  });

export const select = (choices, properties = {}) => h("select", properties, menuItems(choices));

export function tickBox(properties) {
  const box = h("input", { type: "checkbox", ...properties });
  box.read = () => box.checked || undefined;
  box.write = (value) => (box.checked = Boolean(value));
  return box;
}

/** Radio buttons, each `[value, label, note]`. */
export function radios(choices, usual) {
  const name = `radios-${++count}`;
  const choice = ([value, label, note]) =>
    h(
      "label",
      h("input", { type: "radio", name, value }),
      h("span", h("b", label), " ", h("small", note)),
    );
  const group = h("fieldset.radios", choices.map(choice));
  group.read = () => group.querySelector(":checked").value;
  group.write = (chosen) => {
    for (const radio of group.elements) radio.checked = radio.value === (chosen ?? usual);
  };
  return group;
}

/** One of `names`, or none, which `blank` describes. Past a menu's useful length, it is typed. */
export function nameInput(names, blank, properties) {
  if (names.length > LONGEST_MENU) return h("input", { placeholder: "Type a name", ...properties });
  return select([["", blank], ...names], properties);
}

/** Tick boxes for `names`, with a search if there are many. Its value lists the ticked ones. */
export function checklist(what, names) {
  let ticked = new Set();
  const onchange = ({ target }) => ticked[target.checked ? "add" : "delete"](target.value);
  const box = (value) =>
    h("label", tickBox({ value, checked: ticked.has(value), onchange }), value);
  const boxes = h("div");
  const search = searchInput(what, draw);
  function draw() {
    const found = names.filter((name) => !ticked.has(name) && search.finds(name));
    const left = found.length - MOST_BOXES;
    fill(
      boxes,
      [...ticked, ...found.slice(0, MOST_BOXES)].map(box),
      left > 0 && h("small", `${number(left)} more: find them by name.`),
    );
  }
  const group = h("fieldset.checklist", names.length > MOST_BOXES && search, boxes);
  group.read = () => [...ticked];
  group.write = (chosen) => {
    ticked = new Set(chosen?.filter((name) => names.includes(name)));
    draw();
  };
  return setValue(group);
}

/** Its `finds(name)` says whether a name holds what has been typed. */
export function searchInput(within, oninput) {
  const ariaLabel = `Find in ${within.toLowerCase()}`;
  const input = h("input", { type: "search", placeholder: "Find by name", ariaLabel, oninput });
  input.finds = (name) => name.toLowerCase().includes(input.value.trim().toLowerCase());
  return input;
}
