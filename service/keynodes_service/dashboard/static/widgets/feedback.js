// Waiting, warnings and errors, in words.

import { fill, h } from "../core/dom.js";

// The service writes the names of options between backticks.
const sentence = (words) =>
  words.split(/`([\w.]+)`/).map((part, index) => (index % 2 ? h("code", part) : part));

export const failure = (error) => h("p.notice.error", { role: "alert" }, sentence(error.message));

export const warnings = (sentences = []) =>
  sentences.length > 0 &&
  h(
    "ul.notice.warning",
    { ariaLabel: "Warnings" },
    sentences.map((s) => h("li", sentence(s))),
  );

export const waiting = (words) => h("p.waiting", words);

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
    const content = await work().catch(failure);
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
