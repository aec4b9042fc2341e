// How held-out rows were answered: predicted against actual, or the confusion matrix.

import { counted, number, percent } from "../core/format.js";
import { chart, diagonal, hover, short } from "./chart.js";

const MOST_NUMBERED = 12;
const MOST_LABELLED = 30;

export function scatterChart({ target, actual, predicted }) {
  const all = [...actual, ...predicted];
  const [low, high] = [Math.min, Math.max].map((pick) => all.reduce((a, b) => pick(a, b)));
  const range = [low - 0.04 * (high - low), high + 0.04 * (high - low)];
  const written = (value) => number(value, (high - low) / 10);
  const words = actual.map(
    (value, i) => `Actual ${written(value)}<br>Predicted ${written(predicted[i])}`,
  );
  return chart(`Predicted against actual ${target}`, 330, (theme) => ({
    data: [
      {
        x: actual,
        y: predicted,
        mode: "markers",
        marker: { color: theme.accent, size: 5, opacity: 0.5 },
        ...hover(words),
      },
    ],
    layout: {
      xaxis: { title: { text: `Actual ${short(target, 30)}` }, range },
      yaxis: { title: { text: "Predicted" }, range },
      shapes: [diagonal(range, theme)],
    },
  }));
}

export function confusionChart({ classes, confusion }) {
  // Shaded within each row, so that a rare class's mistakes show as clearly as a common one's.
  const shares = confusion.map((counts) => {
    const total = counts.reduce((sum, count) => sum + count, 0) || 1;
    return counts.map((count) => count / total);
  });
  const names = classes.map((label) => short(label));
  const words = confusion.map((counts, row) =>
    counts.map(
      (count, column) =>
        `Actual: ${names[row]}<br>Predicted: ${names[column]}<br>` +
        `${counted(count, "row")}, ${percent(shares[row][column])} of that class`,
    ),
  );
  const places = classes.map((_, index) => index);
  const axis = (text, letters) => ({
    title: { text },
    showgrid: false,
    showticklabels: classes.length <= MOST_LABELLED,
    tickfont: { size: classes.length > MOST_NUMBERED ? 9 : 12 },
    tickvals: places,
    ticktext: classes.map((label) => short(label, letters)),
  });
  const counts = (theme) =>
    places.flatMap((y) =>
      places.map((x) => ({
        x,
        y,
        text: number(confusion[y][x]),
        showarrow: false,
        font: { color: shares[y][x] > 0.7 ? theme.surface : theme.text },
      })),
    );
  const gap = classes.length <= MOST_LABELLED ? 2 : 0;
  const height = classes.length > MOST_NUMBERED ? 500 : 330;
  return chart("Confusion matrix", height, (theme, width) => ({
    data: [
      {
        type: "heatmap",
        z: shares,
        zmin: 0,
        zmax: 1,
        colorscale: [
          [0, theme.sunken],
          [1, theme.accent],
        ],
        showscale: false,
        xgap: gap,
        ygap: gap,
        ...hover(words),
      },
    ],
    layout: {
      xaxis: axis("Predicted", 14),
      yaxis: { ...axis("Actual", Math.round(width / 28)), autorange: "reversed" },
      annotations: classes.length <= MOST_NUMBERED ? counts(theme) : [],
    },
  }));
}
