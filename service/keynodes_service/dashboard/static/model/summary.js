// What a model's page opens on: the finding, and the figures behind it.

import { h } from "../core/dom.js";
import { counted, number } from "../core/format.js";
import { figures } from "../widgets/layout.js";
import { errorName, metricName, metricValue } from "./metrics.js";

const BASELINES = {
  regression: "always giving the average",
  classification: "always the commonest class",
  forecasting: "repeating the last season",
};

export function summary(model, report) {
  const named = (wanted) => model.variants.find(({ name }) => name === wanted);
  const full = named("full");
  const key = named("key") ?? full;
  const isSmaller = key.inputs.length < full.inputs.length;
  const beside = (value) => isSmaller && `${value} with all inputs`;
  const score = ["accuracy", "r2", "mase"].find((metric) => metric in key.metrics);
  const scoreOf = (metrics) => metricValue(score, metrics[score]);
  const baseline = model.task === "regression" ? "rmse" : score;
  return h(
    "section.card.summary",
    { ariaLabel: "Finding" },
    h("p.finding", report.finding),
    figures(
      key === full
        ? ["Inputs", number(full.inputs.length)]
        : ["Key nodes", number(key.inputs.length), `of ${counted(full.inputs.length, "input")}`],
      key.cost != null && ["Cost to measure", number(key.cost), beside(number(full.cost))],
      // A forecast's `error` is in scaled units, which mean little to a reader.
      model.task === "forecasting"
        ? ["Error (MAE)", number(key.metrics.mae), beside(number(full.metrics.mae))]
        : [errorName(model), number(key.error), beside(number(full.error))],
      [metricName(score), scoreOf(key.metrics), beside(scoreOf(full.metrics))],
      [
        `Baseline ${metricName(baseline).replace("Accuracy", "accuracy")}`,
        metricValue(baseline, model.baseline[baseline]),
        BASELINES[model.task],
      ],
    ),
  );
}
