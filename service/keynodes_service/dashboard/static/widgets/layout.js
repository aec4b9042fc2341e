// The parts that every page is laid out with.

import { links } from "../core/addresses.js";
import { h } from "../core/dom.js";

/** A page's title, a line of facts under it, and controls beside it. */
export function heading(title, facts = [], ...controls) {
  return h(
    "header.heading",
    h(
      "div",
      h("div.title", h("a", { href: links.home }, "Home"), h("h1", { tabIndex: -1 }, title)),
      h(
        "ul.facts",
        facts.filter(Boolean).map((fact) => h("li", fact)),
      ),
    ),
    h("div.row", controls),
  );
}

export function card(title, note, ...content) {
  return h(
    "section.card",
    { ariaLabel: title },
    h("header", h("h2", title), note && h("p.muted", note)),
    content,
  );
}

export const disclosure = (summary, ...content) =>
  h("details", h("summary", summary), h("div.stack", content));

/** Figures, each as `[label, value, note]`. */
export function figures(...items) {
  const figure = ([label, value, note]) =>
    h("div", h("dt", label), h("dd", h("strong", value), note && h("small", note)));
  return h("dl.figures", items.filter(Boolean).map(figure));
}

export const badge = (words, tone = words) => h(`span.badge.${tone}`, words);
