// Groups of columns that one measurement yields, for one price.

import { h } from "../core/dom.js";
import { checklist, field, setValue, valueOf } from "../widgets/fields.js";
import { numberInput } from "../widgets/number-input.js";
import { MOST_COST } from "./column-choices.js";

function groupFields(names, start, others, onRemove) {
  const name = setValue(h("input", { required: true, maxLength: 200 }), start.name);
  const cost = setValue(numberInput({ required: true, max: MOST_COST }), start.cost);
  const inputs = setValue(checklist("the group's columns", names), start.inputs);
  name.mistake = () =>
    others().some((other) => other.name === name.value.trim())
      ? "Another group has this name."
      : "";
  inputs.mistake = () => {
    const own = valueOf(inputs);
    const twice = own.find((column) => others().some((other) => other.inputs.includes(column)));
    if (twice) return `${twice} is in another group too. Keep it in one.`;
    return own.length ? "" : "Tick the columns that this measurement yields.";
  };
  const remove = h("button.link.danger", { type: "button", onclick: onRemove }, "Remove the group");
  const element = h(
    "div.group",
    { role: "group", ariaLabel: "Group" },
    h("div.stack", field("Group name", name), field("Cost of the group", cost), h("p", remove)),
    field("Its columns", inputs),
  );
  element.read = () => ({ name: name.value.trim(), inputs: valueOf(inputs), cost: valueOf(cost) });
  return element;
}

/** Its `read()` gives `key_nodes.groups`, which start as `groups`. A removal fires `change`. */
export function groupList(names, groups = []) {
  const list = h("div.outcome");
  const read = (except) =>
    [...list.children].filter((one) => one !== except).map((one) => one.read());
  function add(start) {
    const group = groupFields(names, start, () => read(group), remove);
    function remove() {
      group.remove();
      more.focus();
      list.dispatchEvent(new Event("change", { bubbles: true }));
    }
    return list.appendChild(group);
  }
  const more = h(
    "button.link",
    { type: "button", onclick: () => add({}).querySelector("input").focus() },
    "Add a group of columns with one price",
  );
  groups.forEach(add);
  return Object.assign(h("div.stack", list, h("p", more)), { read });
}
