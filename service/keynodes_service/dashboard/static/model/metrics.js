// The names and forms of a model's measures of error.

import { exactPercent, number, percent } from "../core/format.js";

const METRICS = new Map([
  ["rmse", ["RMSE", number]],
  ["mae", ["MAE", number]],
  ["r2", ["R²", (value) => value.toFixed(3).replace("-", "−")]],
  ["pinball_loss", ["Pinball loss", number]],
  ["deviance", ["Deviance", number]],
  ["relative_error", ["Relative error", number]],
  ["accuracy", ["Accuracy", percent]],
  ["log_loss", ["Log loss", number]],
  ["brier", ["Brier score", number]],
  ["auc", ["AUC", (value) => value.toFixed(3)]],
  ["sensitivity", ["Sensitivity", percent]],
  ["specificity", ["Specificity", percent]],
  ["precision", ["Precision", percent]],
  ["average_precision", ["Average precision", percent]],
]);

export const metricName = (metric) => METRICS.get(metric)?.[0] ?? metric.toUpperCase();

/** The name inside a sentence, where only an abbreviation keeps its capitals. */
export const metricWords = (metric) =>
  metricName(metric).replace(/^[A-Z][a-z]/, (s) => s.toLowerCase());

export const metricValue = (metric, value) =>
  value == null ? "–" : (METRICS.get(metric)?.[1] ?? number)(value);

/** A metric as a figure, with its 95% interval if it has one. */
export function metricFigure(metric, { metrics, metric_intervals }) {
  const ends = metric_intervals?.[metric]?.map((end) => percent(end, 0));
  return [
    metricName(metric),
    metricValue(metric, metrics[metric]),
    ends && `likely ${ends.join(" to ")}`,
  ];
}

/** What a variant's `error` is. */
export function errorName({ task, classes, metric }) {
  if (classes) return "Probability error";
  // A model from before `metric` has an RMSE, which for a forecast is in scaled units.
  if (!metric && task === "forecasting") return "Error";
  return `Error (${metricWords(metric ?? "rmse").replace(" error", "")})`;
}

/** The same in sentences, unless it is an error in the target's own unit. */
export function errorMeaning({ classes, metric, baseline, objective }) {
  if (classes) {
    return (
      "Accuracy is the share of rows whose class was named rightly. Probability error is how far " +
      "the probabilities typically were from the truth: 0 is certain and right, and knowing only " +
      `how common each class is gives ${number(Math.sqrt(baseline.brier / 2))}. It shows smaller ` +
      "changes than accuracy does."
    );
  }
  return {
    pinball_loss:
      `The prediction is the level that ${exactPercent(objective.quantile)} of outcomes should ` +
      "stay under. Pinball loss is the average miss, with each side weighted to suit that.",
    deviance: "Deviance weighs each miss against the size of the prediction. Lower is better.",
    relative_error:
      "The targets have no unit in common, so each one's error is divided by its scale.",
  }[metric];
}
