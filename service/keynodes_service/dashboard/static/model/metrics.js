// The names and forms of a model's measures of error.

import { number, percent } from "../core/format.js";

const METRICS = new Map([
  ["rmse", ["RMSE", number]],
  ["mae", ["MAE", number]],
  ["r2", ["R²", (value) => value.toFixed(3).replace("-", "−")]],
  ["accuracy", ["Accuracy", percent]],
  ["log_loss", ["Log loss", number]],
  ["brier", ["Brier score", number]],
  ["auc", ["AUC", (value) => value.toFixed(3)]],
]);

export const metricName = (metric) => METRICS.get(metric)?.[0] ?? metric.toUpperCase();

export const metricValue = (metric, value) =>
  value == null ? "–" : (METRICS.get(metric)?.[1] ?? number)(value);

/** What a variant's `error` is. */
export const errorName = (model) => (model.task === "regression" ? "Error (RMSE)" : "Error");
