// A forecasting model at work: one series' history, forecast and band.

import { forecastChart } from "../charts/forecast.js";
import { modelRoute } from "../core/addresses.js";
import { get, post, request } from "../core/api.js";
import { fill, h } from "../core/dom.js";
import { number } from "../core/format.js";
import { mayTrain } from "../core/session.js";
import { action, failure, outcome, warnings } from "../widgets/feedback.js";
import { field, menuItems, select } from "../widgets/fields.js";
import { card, disclosure } from "../widgets/layout.js";
import { table } from "../widgets/table.js";
import { bandMenu } from "./answer.js";
import { curlCall } from "./curl.js";
import { saved } from "./files.js";
import { futureTable } from "./future.js";

const stepFigure = (field) => (step) => number(step[field], step.upper - step.lower);
const STEP_COLUMNS = [
  ["Time", (step) => String(step.time)],
  ["Forecast", stepFigure("value"), "figure"],
  ["Lower", stepFigure("lower"), "figure"],
  ["Upper", stepFigure("upper"), "figure"],
  ["Mean", stepFigure("mean"), "figure"],
];

const aboutSeries = ({ frequency, season, gaps }) =>
  `A step is ${frequency}${season ? `, and a season ${number(season)} steps` : ""}. ` +
  `A step with no row is taken as ${gaps}.`;

function stepTable(steps) {
  const total = steps.reduce((sum, step) => sum + step.mean, 0);
  return disclosure(
    "The forecast, as a table",
    table("Forecast", STEP_COLUMNS, steps),
    h(
      "p.muted",
      "The forecast is the median: outcomes are as often above it as below. For a total, add up " +
        `the means, which here come to ${number(total)}.`,
    ),
  );
}

/** Its `use(variant)` fills it. */
export function forecastCard(model) {
  const address = modelRoute(model, "forecast");
  const series = select([], { onchange: draw });
  const seriesField = Object.assign(field("Series", series, null, "inline"), { hidden: true });
  const interval = Object.assign(bandMenu(), { onchange: draw });
  const future = futureTable(model, draw);
  const [result, curl] = [outcome({ announce: false }), h("div")];
  let variant, needs;

  /** The request for every series, or for the one named. */
  function call(more) {
    const body = future.file && !future.hidden ? new FormData() : undefined;
    body?.append("future", future.file);
    const query = {
      variant: variant.name,
      interval: interval.value,
      ...(body && future.options()),
    };
    return { query: { ...query, ...more }, body };
  }

  function downloadButton(names) {
    const saving = outcome();
    const onclick = action(saving, async () => {
      const reply = await request(address, { method: "POST", ...call({ format: "csv" }) });
      return saved(reply, `${model.name}-forecast.csv`);
    });
    const words = `Download the forecast${names.length > 1 ? " of every series" : ""}`;
    return [h("p", h("button", { onclick }, words)), saving];
  }

  async function learnNeeds(asked) {
    const found = await get(modelRoute(model, "future"), { variant: asked.name });
    if (asked !== variant) return found;
    if (!series.length) fill(series, menuItems(found.names.map(String)));
    seriesField.hidden = found.names.length < 2;
    future.describe(found, variant);
    return (needs = found);
  }

  async function content() {
    const { names, complete } = needs ?? (await learnNeeds(variant));
    const shown = { series: names.length ? series.value : null };
    const { query, body } = call(shown);
    const canForecast = complete || body;
    fill(curl, canForecast && curlCall(address, query, body ?? {}));
    // If the file is refused, the history still shows.
    const refused = (error) => (error.isTransient ? Promise.reject(error) : { error });
    const [past, { forecasts = [], error, ...reply }] = await Promise.all([
      mayTrain() ? get(modelRoute(model, "fitted"), { variant: variant.name, ...shown }) : null,
      canForecast ? post(address, { query, body }).catch(refused) : {},
    ]);
    if (error?.status === 422) future.showOptions();
    return [
      error && failure(error),
      warnings(reply.warnings),
      (past || forecasts.length > 0) &&
        forecastChart(model.targets[0], past, forecasts, Number(interval.value)),
      h(
        "p.muted",
        past
          ? aboutSeries(past)
          : "The history is training data, so it needs a key with the role train.",
      ),
      forecasts.length > 0 && [stepTable(forecasts), downloadButton(names)],
    ];
  }

  function draw() {
    result.show(content);
  }

  const element = card(
    "Forecast",
    null,
    future,
    h("div.row", seriesField, field("Band", interval, null, "inline")),
    result,
    curl,
  );
  element.use = (chosen) => {
    [variant, needs] = [chosen, null];
    draw();
  };
  return element;
}
