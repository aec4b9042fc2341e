// The form that points an alias at the version on the page, or has it shadow the alias first.

import { aliasRoute } from "../core/addresses.js";
import { getPage, put } from "../core/api.js";
import { h } from "../core/dom.js";
import { moment } from "../core/format.js";
import { nameMistake } from "../dataset/model-name.js";
import { field, select } from "../widgets/fields.js";
import { areValid, controlsIn } from "../widgets/mistakes.js";

const ALIAS = /^[A-Za-z][A-Za-z0-9._-]{0,63}$/;
const GATES_OFFERED = 200;

async function gateMenu(model) {
  const { items } = await getPage("v1/datasets", {}, GATES_OFFERED);
  const unseen = items.filter(({ id }) => id !== model.dataset_id);
  const label = ({ name, created_at }) => `${name ?? "Unnamed dataset"}, ${moment(created_at)}`;
  return select([["", "Do not check"], ...unseen.map((dataset) => [dataset.id, label(dataset)])]);
}

/** `change(work)` runs `work(force)`, which gives a sentence and any warnings, and shows them. */
export async function promotionForm(model, change) {
  const { name, version, aliases } = model;
  const elsewhere = Object.keys(aliases).filter((alias) => aliases[alias] !== version);
  const usual = elsewhere[0] ?? (Object.keys(aliases).length ? "" : "production");
  const input = h("input", { required: true, value: usual, oninput: showWhatApplies });
  const alias = () => input.value.trim();
  input.mistake = () => (ALIAS.test(alias()) ? "" : nameMistake("Alias", alias(), "a letter"));
  const canCompare = elsewhere.length > 0 && model.task !== "forecasting";
  const gate = canCompare && (await gateMenu(model));
  const gateField =
    gate && field("Check it first on", gate, "It moves only if this version is no worse there");

  const submit = (work) => (event) => {
    event.preventDefault();
    if (areValid(controlsIn(form))) change(work(alias()));
  };
  const promote = (alias) => {
    const check = isCompared() && gate.value ? { dataset_id: gate.value } : undefined;
    return async (force) => {
      const moved = await put(aliasRoute(model, alias), { version, force, gate: check });
      const words = `${name}@${alias} is now version ${version}. ${moved.gate?.finding ?? ""}`;
      return [words, moved.warnings];
    };
  };
  const shadow = (alias) => async () => {
    const set = await put(`${aliasRoute(model, alias)}/shadow`, { version });
    return [
      `Version ${version} now shadows ${name}@${alias}. Callers never see its answers.`,
      set.warnings,
    ];
  };
  const shadowButton = h("button", { type: "button", onclick: submit(shadow) }, "Shadow it first");

  const isCompared = () => canCompare && elsewhere.includes(alias());
  function showWhatApplies() {
    shadowButton.hidden = !isCompared();
    if (gateField) gateField.hidden = !isCompared();
  }

  const form = h(
    "form.stack",
    { noValidate: true, onsubmit: submit(promote) },
    field("Alias", input, "A new one, or one to move here"),
    gateField,
    h("p.row", h("button.primary", `Promote version ${version}`), shadowButton),
  );
  showWhatApplies();
  return form;
}
