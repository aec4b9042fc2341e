// A series' history, its forecast, and the band around that.

import { exactPercent, number, range } from "../core/format.js";
import { chart, hover, plain, short, verticalLine } from "./chart.js";

// A long history would squeeze the forecast into a sliver.
const HORIZONS_SHOWN = 8;
const FEWEST_SHOWN = 120;

// A time such as 202403 is plotted by its date, or each new year would be a leap of 89.
const placeOf = (step) => step.date ?? step.time;

export function forecastChart(target, past, steps, interval) {
  const history = past?.history.slice(-Math.max(FEWEST_SHOWN, HORIZONS_SHOWN * past.horizon)) ?? [];
  const spread = steps[0]?.upper - steps[0]?.lower;
  const line = (name, some, field, style, more = () => "") => ({
    name,
    x: some.map(placeOf),
    y: some.map((step) => step[field]),
    mode: some.length > 1 ? "lines" : "markers",
    line: style,
    marker: { color: style.color },
    ...hover(some.map((s) => `${plain(s.time)}<br>${name} ${number(s[field], spread)}${more(s)}`)),
  });
  const within = (step) => `<br>${range(step.lower, step.upper)}`;
  // From the last value seen, so that even one step ahead has a band with some width.
  const last = history.findLast((step) => step.value != null);
  const banded = [...(last ? [{ ...last, lower: last.value, upper: last.value }] : []), ...steps];
  const edge = (field) => ({
    x: banded.map(placeOf),
    y: banded.map((step) => step[field]),
    mode: "lines",
    line: { width: 0 },
    hoverinfo: "skip",
  });

  return chart(`History and forecast of ${target}`, 400, (theme) => ({
    data: [
      { ...edge("lower"), showlegend: false },
      {
        ...edge("upper"),
        name: `${exactPercent(interval)} band`,
        fill: "tonexty",
        fillcolor: theme.band,
        legendrank: 4,
      },
      { ...line("Fitted", history, "fitted", { color: theme.other, width: 1.25 }), legendrank: 2 },
      { ...line("History", history, "value", { color: theme.text, width: 1.5 }), legendrank: 1 },
      {
        ...line("Forecast", steps, "value", { color: theme.accent, width: 2.5 }, within),
        legendrank: 3,
      },
    ],
    layout: {
      showlegend: true,
      legend: { traceorder: "normal" },
      xaxis: { showgrid: false },
      yaxis: { title: { text: short(target) } },
      shapes: last ? [verticalLine(placeOf(last), theme.other)] : [],
    },
  }));
}
