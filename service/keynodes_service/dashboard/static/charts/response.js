// How the prediction moves with one input.

import { number, percent } from "../core/format.js";
import { chart, hover, short } from "./chart.js";

const MOST_LABELLED = 12;

/** `lines` are `{index, name}`: the outputs to draw. Charts that share a `range` can be compared. */
export function responseChart(curve, lines, { range, isProbability }) {
  const isLevels = curve.type === "category";
  const x = isLevels ? curve.values.map((_, place) => place) : curve.values;
  const span = curve.values.at(-1) - curve.values[0];
  const shown = (value) => (curve.type === "number" ? number(value, span / 10) : short(value));
  const answer = (value) => (isProbability ? percent(value) : number(value, range[1] - range[0]));
  const trace = ({ index, name }) => ({
    x,
    y: curve.responses[index],
    // Levels have no order, so no line joins them.
    mode: isLevels ? "markers" : curve.values.length > 5 ? "lines" : "lines+markers",
    marker: { size: 9 },
    line: { width: 2.25 },
    ...hover(
      curve.responses[index].map(
        (response, i) => `At ${shown(curve.values[i])}<br>${short(name)}: ${answer(response)}`,
      ),
    ),
  });
  const levels = {
    range: [-0.5, x.length - 0.5],
    tickvals: x,
    tickangle: "auto",
    ticklabeloverflow: "allow",
    ticktext: curve.values.map((level) => short(level, 11)),
    showticklabels: x.length <= MOST_LABELLED,
  };
  return chart(`Response to ${curve.input}`, 165, (theme) => ({
    data: lines.map(trace),
    layout: {
      showlegend: false,
      xaxis: {
        showgrid: false,
        showline: true,
        linecolor: theme.other,
        nticks: 4,
        tickangle: 0,
        ...(isLevels && levels),
      },
      yaxis: { range, nticks: 5, ...(isProbability && { tickformat: ".0%" }) },
    },
  }));
}
