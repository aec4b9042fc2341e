// For two classes: what each threshold would achieve, and whether the probabilities can be trusted.

import { calibrationChart } from "../charts/calibration.js";
import { h } from "../core/dom.js";
import { exactPercent, number, percent } from "../core/format.js";
import { badge, card } from "../widgets/layout.js";
import { numberInput } from "../widgets/number-input.js";
import { option } from "../widgets/options.js";
import { table } from "../widgets/table.js";

/** A request's own threshold, if the model has two classes. `use(variant)` shows the usual one. */
export function thresholdField({ positive }) {
  const input = numberInput({ className: "short", above: 0, below: 100, unit: "%" });
  const hint = `The probability from which the answer is ${positive}`;
  const element = h("div.outcome", positive != null && option("threshold", input, hint));
  element.use = (variant) => (input.placeholder = number(100 * variant.threshold));
  return element;
}

/** Nothing unless the held-out `fit` has these figures. */
export function decisionCards(fit) {
  if (!fit?.thresholds) return null;
  const share = (name) => (row) => percent(row[name]);
  const threshold = (row) => [
    exactPercent(row.threshold),
    row.threshold === fit.threshold && [" ", badge("in use", "usable")],
  ];
  const columns = [
    ["Threshold", threshold],
    ["Sensitivity", share("sensitivity"), "figure"],
    ["Specificity", share("specificity"), "figure wide"],
    ["Precision", share("precision"), "figure"],
    ["Flagged", share("flagged"), "figure wide"],
  ];
  return h(
    "div.pair",
    card(
      "Thresholds",
      `A row is called ${fit.positive} from this probability up. Sensitivity is the share of ` +
        "such rows that are caught, and precision the share of those calls that are right.",
      h("div.dense", table("Thresholds", columns, fit.thresholds)),
    ),
    card(
      "Calibration",
      "Held-out rows, grouped by probability. The nearer to the dotted line, the better.",
      calibrationChart(fit),
    ),
  );
}
