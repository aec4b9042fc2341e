// Which inputs matter, and what doing without the others costs.

import { contributionChart } from "../charts/contribution.js";
import { tradeOffChart } from "../charts/trade-off.js";
import { h } from "../core/dom.js";
import { counted, listed, number, percent } from "../core/format.js";
import { badge, card, disclosure } from "../widgets/layout.js";
import { table } from "../widgets/table.js";
import { errorName, metricName, metricValue } from "./metrics.js";

const VERIFICATIONS = {
  original: "All inputs",
  zeroed_at_test: "The same network, with the others zeroed",
  zeroed_in_training: "Retrained with the others zeroed",
  retrained: "Retrained on the key nodes alone",
};

function inputTable(inputs) {
  const name = (input) => [
    input.name,
    " ",
    input.key && badge("key", "usable"),
    input.replaced_by && h("small", `${input.replaced_by} stands in for it`),
  ];
  const columns = [
    ["Input", name],
    ["Contribution", (input) => percent(input.contribution), "figure"],
    ["By shuffling", (input) => percent(input.permutation_importance), "figure"],
    inputs[0]?.cost != null && ["Cost", (input) => number(input.cost), "figure wide"],
  ];
  return table("Inputs", columns, inputs, { nameOf: (input) => input.name });
}

function derivedInputs({ derived_inputs: derived, key_nodes }) {
  const columns = [
    ["Derived input", ({ name }) => name],
    key_nodes.length > 0 && ["From key nodes alone", ({ key }) => (key ? "Yes" : "No")],
  ];
  return (
    derived.length > 0 &&
    disclosure(
      `${counted(derived.length, "input")} that the model derives`,
      h("p.muted", "Their share goes to the columns that they come from."),
      table("Derived inputs", columns, derived),
    )
  );
}

export function contributionCard(report) {
  return card(
    "What each input contributes",
    report.key_nodes.length
      ? "θ marks the first cut. Rounds of retraining then settle the key nodes."
      : "θ marks the first cut. No retraining has tested it.",
    contributionChart(report),
    derivedInputs(report),
    disclosure("Every input, as a table", inputTable(report.inputs)),
  );
}

function variantTable(model) {
  const [{ metrics, cost }] = model.variants;
  const columns = [
    ["Variant", (variant) => [variant.name, h("small", listed(variant.inputs, 4))]],
    ["Inputs", (variant) => number(variant.inputs.length), "figure"],
    [errorName(model), (variant) => number(variant.error), "figure"],
    ...["r2", "accuracy", "mase"]
      .filter((name) => name in metrics)
      .map((name) => [metricName(name), (v) => metricValue(name, v.metrics[name]), "figure wide"]),
    cost != null && ["Cost", (variant) => number(variant.cost), "figure"],
  ];
  return table("Variants", columns, model.variants);
}

function verificationTable(verification) {
  const columns = [
    ["Can the other inputs go?", ([, words]) => words],
    ["Error", ([name]) => number(verification[name]), "figure"],
  ];
  return table("Verification", columns, Object.entries(VERIFICATIONS));
}

/** It rings the variant that `picker` is on. `again` is a link to train again, if there is one. */
export function tradeOffCard(model, report, again, picker) {
  const title = "Error against the number of inputs";
  if (!report.rounds.length) {
    const why =
      "This model was trained without extraction, as under the effort Fast, so it needs all its " +
      "inputs. Train with Balanced to see how few will do.";
    const link = again && h("a.button", { href: again }, "Train again");
    return card(title, null, h("div.absent", h("p", why), link));
  }
  const chart = tradeOffChart(model.variants, errorName(model), picker.chosen, picker.pick);
  picker.follow(chart.redraw);
  return card(
    title,
    "Each point is a variant. Click one to use it.",
    chart,
    disclosure(
      "Every variant, as a table",
      variantTable(model),
      report.stopped && h("p.muted", report.stopped),
      report.verification && verificationTable(report.verification),
    ),
  );
}
