// Waiting, warnings and errors, in words.

import { fill, h } from "../core/dom.js";
import { LABELS } from "../core/labels.js";

const optionName = (name) => (LABELS.has(name) ? h("b", LABELS.get(name)) : h("code", name));

/** The service writes the names of options between backticks. They become the fields' labels. */
export const sentence = (words) =>
  words.split(/`([\w.]+)`/).map((part, index) => (index % 2 ? optionName(part) : part));

/** With `retry`, it has a button that calls it. */
export const failure = (error, retry) =>
  h(
    "p.notice.error",
    { role: "alert" },
    sentence(error.message),
    retry && [" ", h("button.link", { type: "button", onclick: retry }, "Try again")],
  );

export const warnings = (sentences = []) =>
  sentences.length > 0 &&
  h(
    "ul.notice.warning",
    { ariaLabel: "Warnings" },
    sentences.map((s) => h("li", sentence(s))),
  );

export const waiting = (words) => h("p.waiting", words);

export const reconnecting = () => waiting("The service is not answering. Trying again…");

/**
 * A place for what a request gives, or for its error. `show(work, words)` fills it with the result
 * of `work`. Until then it shows `words`, or else dims what it held. Only the latest call counts.
 */
export function outcome({ announce = true } = {}) {
  const element = h("div.outcome", announce ? { ariaLive: "polite" } : {});
  let latest = 0;
  element.show = async (work, words) => {
    const call = ++latest;
    element.ariaBusy = "true";
    if (words || !element.firstChild) fill(element, waiting(words ?? "One moment…"));
    const retry = () => element.show(work, words);
    const content = await work().catch((error) => failure(error, error.isTransient && retry));
    if (call !== latest) return;
    element.ariaBusy = "false";
    fill(element, content);
  };
  return element;
}

/** A handler that runs `work` into an outcome, and ignores a second press until it has ended. */
export const action = (result, work, words) => (event) => {
  event.preventDefault();
  if (result.ariaBusy !== "true") result.show(work, words);
};
