// How the prediction moves with one input.

import { number, percent } from "../core/format.js";
import { chart, hover, short } from "./chart.js";

const LEVEL_PIXELS = 19;
const LETTER_PIXELS = 7;

/** `lines` are the outputs to draw, as `{index, name}`. Charts with one `range` can be compared. */
export function responseChart(curve, lines, { range, isProbability }) {
  const span = curve.values.at(-1) - curve.values[0];
  const shown = (value) => (curve.type === "number" ? number(value, span / 10) : short(value, 80));
  const answer = (value) => (isProbability ? percent(value) : number(value, range[1] - range[0]));
  const words = ({ index, name }) =>
    hover(
      curve.responses[index].map(
        (response, i) => `At ${shown(curve.values[i])}<br>${short(name)}: ${answer(response)}`,
      ),
    );
  const answers = { range, nticks: 5, tickangle: 0, ...(isProbability && { tickformat: ".0%" }) };
  const label = `Response to ${curve.input}`;

  // A row for each level, where its name has room. Levels have no order, so no line joins them.
  if (curve.type === "category") {
    const places = curve.values.map((_, place) => place);
    const dots = (line) => ({
      x: curve.responses[line.index],
      y: places,
      mode: "markers",
      marker: { size: 9 },
      ...words(line),
    });
    return chart(label, Math.max(165, LEVEL_PIXELS * places.length + 40), (_, width) => ({
      data: lines.map(dots),
      layout: {
        showlegend: false,
        xaxis: answers,
        yaxis: {
          range: [places.length - 0.5, -0.5],
          tickvals: places,
          ticktext: curve.values.map((level) =>
            short(level, Math.round((0.6 * width) / LETTER_PIXELS)),
          ),
        },
      },
    }));
  }

  const trace = (line) => ({
    x: curve.values,
    y: curve.responses[line.index],
    mode: curve.values.length > 5 ? "lines" : "lines+markers",
    marker: { size: 9 },
    line: { width: 2.25 },
    ...words(line),
  });
  return chart(label, 165, (theme) => ({
    data: lines.map(trace),
    layout: {
      showlegend: false,
      xaxis: { showgrid: false, showline: true, linecolor: theme.other, nticks: 4, tickangle: 0 },
      yaxis: answers,
    },
  }));
}
