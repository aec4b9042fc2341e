// The model's name, and what training under a name that is in use does to its callers.

import { path } from "../core/addresses.js";
import { getIfFound } from "../core/api.js";
import { fill, h } from "../core/dom.js";
import { listed } from "../core/format.js";

const NAME = /^[A-Za-z0-9][A-Za-z0-9._-]{0,63}$/;

/** The service's rule for the names of models and aliases, in words. */
export function nameMistake(caption, name, first = "a letter or digit") {
  const mended = name
    .replace(/[^\w.-]+/g, "-")
    .replace(/^[^a-z]+/i, "")
    .slice(0, 64);
  return (
    `${caption} must start with ${first}, and have up to 64 of A–Z, a–z, 0–9, dot, dash and ` +
    `underscore.${mended && ` Try ${mended}`}`
  );
}

export function modelNameInput() {
  const input = h("input", { placeholder: "From the file and target" });
  input.read = () => input.value.trim() || undefined;
  input.mistake = () =>
    NAME.test(input.read() ?? "none") ? "" : nameMistake(input.caption, input.read());
  return input;
}

function consequence(model, { target, task }) {
  const targets = [target ?? model.targets].flat();
  const isSame =
    JSON.stringify(targets) === JSON.stringify(model.targets) &&
    (task ? task === model.task : model.task !== "forecasting");
  const words = isSame
    ? `This will be the next version of ${model.name}, and will answer calls to that name.`
    : `This will replace ${model.name}, which is a ${model.task} model of ` +
      `${listed(model.targets)}. Calls to that name will get another kind of answer, or fail.`;
  return { isSame, words };
}

/** Its `check(request)` shows the consequence, and gives the name if its callers would break. */
export function replacementNotice(onRename) {
  const element = h("div.outcome", { ariaLive: "polite" });
  const rename = h("button.link", { type: "button", onclick: onRename }, "Use a new name");
  let [name, finding] = [];
  element.check = async (request) => {
    if (request.model !== name) {
      name = request.model;
      // If the service cannot be asked now, it is asked again at the next change.
      const forget = () => void (name = null);
      finding = name && NAME.test(name) && getIfFound(path`v1/models/${name}`).catch(forget);
    }
    let asked, model;
    while (asked !== finding) model = await (asked = finding);
    const { isSame, words } = model ? consequence(model, request) : {};
    // Left alone if it says the same, or a press on its button would be lost.
    if (element.words !== words) {
      fill(element, words && h(isSame ? "p.notice" : "p.notice.warning", words, " ", rename));
    }
    element.words = words;
    return model && !isSame ? model.name : null;
  };
  return element;
}
