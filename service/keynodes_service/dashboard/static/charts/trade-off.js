// Error against the number of inputs. A click on a point picks its variant.

import { counted, listed, number } from "../core/format.js";
import { chart, hover, plain, short } from "./chart.js";

const TICK_PIXELS = 28;

const withSize = (variant) => ({ ...variant, size: variant.inputs.length });

/** One variant for each size, from the smallest. `key` repeats another, and stands for it. */
function pointsOf(variants) {
  const bySize = new Map();
  for (const variant of variants.filter(({ name }) => name !== "budget")) {
    const size = variant.inputs.length;
    if (variant.name === "key" || !bySize.has(size)) bySize.set(size, withSize(variant));
  }
  return [...bySize.values()].sort((a, b) => a.size - b.size);
}

/** The sizes that there is room to label on a logarithmic axis, starting with the key nodes'. */
function ticks(sizes, keySize, width) {
  const step = (Math.log(sizes.at(-1) / sizes[0]) * TICK_PIXELS) / (width - 100);
  const kept = [keySize];
  for (const size of sizes.toReversed()) {
    if (kept.every((other) => Math.abs(Math.log(other / size)) > step)) kept.push(size);
  }
  return kept;
}

/** `chosen()` gives the variant to ring. */
export function tradeOffChart(variants, errorName, chosen, onPick) {
  const points = pointsOf(variants);
  const budgets = variants.filter(({ name }) => name === "budget").map(withSize);
  const words = ({ name, size, error, cost, inputs }) =>
    `${plain(name)}: ${counted(size, "input")}, error ${number(error)}` +
    (cost == null ? "" : `, cost ${number(cost)}`) +
    `<br>${listed(
      inputs.map((input) => short(input, 18)),
      3,
    )}`;
  const figure = (theme, width) => {
    const ringed = withSize(chosen());
    const key = points.find(({ name }) => name === "key");
    const full = variants.find(({ name }) => name === "full");
    const sizes = points.map(({ size }) => size);
    const errors = points.map(({ error }) => error);
    const top = 1.1 * Math.max(...variants.map(({ error }) => error)) || 1;
    return {
      data: [
        {
          name: "Error with all inputs",
          x: [sizes[0], sizes.at(-1)],
          y: [full.error, full.error],
          mode: "lines",
          line: { color: theme.muted, width: 1, dash: "dot" },
          hoverinfo: "skip",
        },
        {
          x: [ringed.size],
          y: [ringed.error],
          mode: "markers",
          marker: { size: 22, color: theme.band, line: { color: theme.accent, width: 1.5 } },
          hoverinfo: "skip",
          cliponaxis: false,
          showlegend: false,
        },
        {
          name: "Variant",
          x: sizes,
          y: errors,
          customdata: points.map(({ name }) => name),
          mode: "lines+markers",
          line: { color: theme.other, width: 2 },
          marker: {
            size: 10,
            color: points.map((point) => (point === key ? theme.accent : theme.muted)),
            line: { color: theme.surface, width: 1.5 },
          },
          cliponaxis: false,
          ...hover(points.map(words)),
        },
        ...budgets.map((budget) => ({
          name: "Best within the budget",
          x: [budget.size],
          y: [budget.error],
          customdata: [budget.name],
          mode: "markers",
          marker: { symbol: "diamond", size: 10, color: theme.mark },
          cliponaxis: false,
          ...hover([words(budget)]),
        })),
      ],
      layout: {
        hoverdistance: 40,
        xaxis: {
          title: { text: "Inputs measured" },
          type: "log",
          tickvals: ticks(sizes, key.size, width),
          ticktext: ticks(sizes, key.size, width).map(String),
          showgrid: false,
        },
        yaxis: { title: { text: errorName }, range: [0, top] },
        annotations: [
          {
            text: "Key nodes",
            x: Math.log10(key.size),
            y: key.error,
            yshift: key.error > 0.16 * top ? -24 : 24,
            showarrow: false,
            font: { color: theme.accent, weight: 600 },
          },
        ],
      },
    };
  };
  return chart("Error against the number of inputs", 345, figure, onPick);
}
