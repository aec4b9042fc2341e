// The key nodes by name: those that are certain, and those that others could replace.

import { h } from "../core/dom.js";
import { listed, number, percent } from "../core/format.js";
import { badge, card } from "../widgets/layout.js";
import { table } from "../widgets/table.js";

/** Nothing for a model that has no key nodes, or that was stored without these figures. */
export function certaintyCard(report) {
  if (!report.certain_nodes || !report.key_nodes.length) return null;
  const certain = new Set(report.certain_nodes);
  const nodes = report.inputs.filter((input) => input.key);
  const verdict = ({ name, substitutes }) => {
    if (certain.has(name)) return badge("certain", "usable");
    return badge(substitutes.length ? "replaceable" : "uncertain", "doubtful");
  };
  const share = ({ selection_frequency: often }) => (often == null ? "–" : percent(often, 0));
  const cost = (input) => [number(input.cost), input.group && h("small", ` for ${input.group}`)];
  const columns = [
    ["Key node", (input) => input.name],
    ["Choice", verdict],
    ["Chosen", share, "figure wide"],
    nodes.some((input) => input.substitutes.length) && [
      "Could be replaced by",
      (input) => listed(input.substitutes),
      "muted",
    ],
    nodes[0].cost != null && ["Cost", cost, "figure"],
  ];
  return card(
    "How sure each key node is",
    "Chosen is how often an input is picked when the choice is made again on half of the rows.",
    table("Key nodes", columns, nodes, { pageSize: 40, nameOf: (input) => input.name }),
  );
}
