// Form controls with their labels.

import { fill, h } from "../core/dom.js";

const LONGEST_MENU = 1000;
const MOST_BOXES = 50;

let count = 0;

export function field(label, control, hint, layout = "stacked") {
  control.id = `field-${++count}`;
  const help = hint && h("small", { id: `${control.id}-hint` }, hint);
  if (help) control.setAttribute("aria-describedby", help.id);
  return h(`div.field.${layout}`, h("label", { htmlFor: control.id }, label), control, help);
}

/** Each choice is a string, or `[value, label]`. */
const options = (choices) =>
  choices.map((choice) => {
    const [value, label] = Array.isArray(choice) ? choice : [choice, choice];
    return h("option", { value }, label);
  });

export const select = (choices, properties = {}) => h("select", properties, options(choices));

export const numberInput = (properties) =>
  h("input", { type: "number", step: "any", min: 0, ...properties });

/** Undefined if it is empty, so that JSON leaves the field out and the service's default holds. */
export const valueOf = (control) => {
  if (control.value === "") return undefined;
  return control.type === "number" ? control.valueAsNumber : control.value;
};

/** Radio buttons, each `[value, label, note]`. The group's `value` is the chosen one's. */
export function radios(legend, choices, chosen) {
  const name = `radios-${++count}`;
  const choice = ([value, label, note]) =>
    h(
      "label",
      h("input", { type: "radio", name, value, checked: value === chosen }),
      h("span", h("b", label), " ", h("small", note)),
    );
  const group = h("fieldset.radios", h("legend", legend), choices.map(choice));
  return Object.defineProperty(group, "value", {
    get: () => group.querySelector(":checked").value,
  });
}

/** One of `names`, or none, which `blank` describes. Past a menu's useful length, it is typed. */
export function nameInput(names, blank, properties) {
  if (names.length > LONGEST_MENU) return h("input", { placeholder: "Type a name", ...properties });
  return select([["", blank], ...names], properties);
}

/** Tick boxes, with a search if there are many. The group's `value` lists the ticked names. */
export function checklist(legend, names, tickedAtFirst = []) {
  const ticked = new Set(tickedAtFirst);
  const onchange = ({ target }) => ticked[target.checked ? "add" : "delete"](target.value);
  const box = (value) =>
    h(
      "label",
      h("input", { type: "checkbox", value, checked: ticked.has(value), onchange }),
      value,
    );
  const boxes = h("div");
  const search = searchInput(legend, draw);
  function draw() {
    const found = names.filter((name) => !ticked.has(name) && search.finds(name));
    fill(boxes, [...ticked, ...found.slice(0, MOST_BOXES)].map(box));
  }
  draw();
  const group = h(
    "fieldset.checklist",
    h("legend", legend),
    names.length > MOST_BOXES && search,
    boxes,
  );
  return Object.defineProperty(group, "value", { get: () => [...ticked] });
}

/** Its `finds(name)` says whether a name holds what has been typed. */
export function searchInput(within, oninput) {
  const ariaLabel = `Find in ${within.toLowerCase()}`;
  const input = h("input", { type: "search", placeholder: "Find by name", ariaLabel, oninput });
  input.finds = (name) => name.toLowerCase().includes(input.value.trim().toLowerCase());
  return input;
}

/** Takes one file, dropped or chosen. */
export function dropZone(title, note, onFile) {
  const take = (files) => {
    zone.classList.remove("over");
    if (files.length) onFile(files[0]);
    // Otherwise choosing the same file again, once mended, would not count as a change.
    input.value = "";
  };
  const input = h("input.unseen", { type: "file", onchange: () => take(input.files) });
  const zone = h(
    "label.drop",
    {
      ondragover: () => zone.classList.add("over"),
      ondragleave: () => zone.classList.remove("over"),
      ondrop: (event) => take(event.dataTransfer.files),
    },
    input,
    h("b", title),
    " ",
    h("small", note),
  );
  return zone;
}
