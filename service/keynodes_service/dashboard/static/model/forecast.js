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
const STEP_COLUMNS = [
  ["Time", (step) => String(step.time)],
  ["Forecast", (step) => number(step.value), "figure"],
  ["Lower", (step) => number(step.lower), "figure"],
  ["Upper", (step) => number(step.upper), "figure"],
];

/** Its `use(variant)` fills it. */
export function forecastCard(model) {
  const address = modelRoute(model, "forecast");
  const series = select([], { onchange: draw });
  const seriesField = Object.assign(field("Series", series, null, "inline"), { hidden: true });
  const interval = select(
    INTERVALS.map((share) => [share, exactPercent(share)]),
    {
      value: 0.9,
      onchange: forecast,
    },
  );
  const [result, curl] = [outcome({ announce: false }), h("div")];
  const files = new Map();
  let variant, forecasting;

  // One reply holds every series, so choosing another needs only its history.
  function forecast() {
    const query = { variant: variant.name, interval: interval.value };
    const body = new FormData();
    for (const [name, file] of files) body.append(name, file);
    forecasting = post(address, files.size ? { query, body } : { query, json: {} }).catch((e) => e);
    fill(curl, curlCall(address, query, files.size ? files : {}));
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
        if (reply.status === 422) ahead.open = true;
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

  const future = dropZone(
    "Drop a table of future values, or choose a file",
    "For columns that are known ahead: their values and the time, for each step",
    (file) => {
      files.set("future", file);
      forecast();
    },
  );
  const ahead = disclosure("Give values that are known ahead", future);
  const element = card(
    "Forecast",
    null,
    h("div.row", seriesField, field("Band", interval, null, "inline")),
    result,
    ahead,
    curl,
  );
  element.use = (chosen) => {
    variant = chosen;
    forecast();
  };
  return element;
}
