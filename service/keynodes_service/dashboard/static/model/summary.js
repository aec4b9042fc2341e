// What a model's page opens on: the finding, and the figures behind it.

import { h } from "../core/dom.js";
import { counted, number } from "../core/format.js";
import { figures } from "../widgets/layout.js";
import { errorMeaning, errorName, metricFigure, metricValue, metricWords } from "./metrics.js";

const BASELINES = {
  regression: "always giving one answer",
  classification: "always the commonest class",
  forecasting: "repeating the last season",
};

/** Its first sentence is the headline. */
export function finding(report) {
  const [first, ...rest] = report.finding.split(/(?<=[%)\w]\.) (?=[A-Z])/);
  return h("p.finding", first, rest.length > 0 && [" ", h("span", rest.join(" "))]);
}

/** The figures that say how good `key` is. `beside` words the same figure of `full`. */
function errorFigures(model, key, full, beside) {
  const error = [errorName(model), number(key.error), beside(number(full.error))];
  const score = (metric) => [
    ...metricFigure(metric, key).slice(0, 2),
    beside(metricValue(metric, full.metrics[metric])),
  ];
  const baseline = (metric) => [
    `Baseline ${metricWords(metric)}`,
    metricValue(metric, model.baseline[metric]),
    BASELINES[model.task],
  ];
  if (model.task === "forecasting") return [score("rmse"), score("mase"), baseline("mase")];
  if (model.objective.decision) {
    const decided = ["sensitivity", "precision"].filter((metric) => metric in key.metrics);
    return [...decided.map((metric) => metricFigure(metric, key)), score("accuracy"), error];
  }
  if (model.classes) return [score("accuracy"), baseline("accuracy"), error];
  // R² judges a mean, and would make a good quantile look bad.
  return [
    error,
    model.objective.loss !== "quantile" && score("r2"),
    baseline(model.metric ?? "rmse"),
  ];
}

export function summary(model, report) {
  const named = (wanted) => model.variants.find(({ name }) => name === wanted);
  const full = named("full");
  const key = named("key") ?? full;
  const beside = (value) => key.inputs.length < full.inputs.length && `${value} with all inputs`;
  const meaning = errorMeaning(model);
  return h(
    "section.card.summary",
    { ariaLabel: "Finding" },
    finding(report),
    figures(
      key === full
        ? ["Inputs", number(full.inputs.length)]
        : ["Key nodes", number(key.inputs.length), `of ${counted(full.inputs.length, "input")}`],
      key.cost != null && ["Cost to measure", number(key.cost), beside(number(full.cost))],
      ...errorFigures(model, key, full, beside),
    ),
    meaning && h("p.muted", meaning),
  );
}
