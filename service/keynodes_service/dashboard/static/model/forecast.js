// A forecasting model at work: one series' history, forecast and band.

import { forecastChart } from "../charts/forecast.js";
import { modelRoute } from "../core/addresses.js";
import { getIfAllowed, post } from "../core/api.js";
import { fill, h } from "../core/dom.js";
import { exactPercent, number } from "../core/format.js";
import { failure, outcome, warnings } from "../widgets/feedback.js";
import { dropZone, field, select } from "../widgets/fields.js";
import { card, disclosure } from "../widgets/layout.js";
import { table } from "../widgets/table.js";
import { curlCall } from "./curl.js";

const INTERVALS = [0.5, 0.8, 0.9, 0.95];
const stepFigure = (field) => (step) => number(step[field], step.upper - step.lower);
const STEP_COLUMNS = [
  ["Time", (step) => String(step.time)],
  ["Forecast", stepFigure("value"), "figure"],
  ["Lower", stepFigure("lower"), "figure"],
  ["Upper", stepFigure("upper"), "figure"],
];

/** Its `use(variant)` fills it. */
export function forecastCard(model) {
  const address = modelRoute(model, "forecast");
  const series = select([], { onchange: draw });
  const seriesField = Object.assign(field("Series", series, null, "inline"), { hidden: true });
  const interval = select(
    INTERVALS.map((share) => [share, exactPercent(share)]),
    { value: 0.9, onchange: forecast },
  );
  const [result, curl] = [outcome({ announce: false }), h("div")];
  let variant, future, forecasting;

  // One reply holds every series, so choosing another needs only its history.
  function forecast() {
    const query = { variant: variant.name, interval: interval.value };
    const body = future && new FormData();
    body?.append("future", future);
    forecasting = post(address, { query, body }).catch((error) => error);
    fill(curl, curlCall(address, query, body ?? {}));
    draw();
  }

  function draw() {
    const query = { variant: variant.name, series: series.value };
    result.show(async () => {
      const fitting = getIfAllowed(modelRoute(model, "fitted"), query);
      const [past, reply] = await Promise.all([fitting, forecasting]);
      const all = reply.forecasts ?? [];
      const names = past?.names ?? [...new Set(all.map((step) => step.series))];
      if (seriesField.hidden && names.length > 1) {
        fill(
          series,
          names.map((name) => h("option", { value: name }, String(name))),
        );
        seriesField.hidden = false;
      }
      const steps = all.filter((step) => names.length < 2 || String(step.series) === series.value);
      const chart = forecastChart(model.targets[0], past, steps, Number(interval.value));
      // Without its covariates' future values a model cannot forecast, but its history still shows.
      if (reply instanceof Error) {
        if (reply.status === 422) ahead.hidden = false;
        return [failure(reply), past && chart];
      }
      return [
        warnings(reply.warnings),
        !past &&
          h("p.muted", "The history is training data, so it needs a key with the role train."),
        chart,
        disclosure("The forecast, as a table", table("Forecast", STEP_COLUMNS, steps)),
      ];
    });
  }

  const ahead = dropZone(
    "Drop a table of future values, or choose a file",
    "A row for each step ahead, with its time and the columns that are known ahead",
    (file) => {
      future = file;
      forecast();
    },
  );
  ahead.hidden = true;
  const element = card(
    "Forecast",
    null,
    h("div.row", seriesField, field("Band", interval, null, "inline")),
    ahead,
    result,
    curl,
  );
  element.use = (chosen) => {
    variant = chosen;
    forecast();
  };
  return element;
}
