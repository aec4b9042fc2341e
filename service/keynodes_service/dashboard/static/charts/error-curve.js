// Training and validation error by epoch, with growth, merges and rounds marked.

import { number } from "../core/format.js";
import { chart, hover, plain, verticalLine } from "./chart.js";

const MARKS = [
  { kind: "grow", name: "Nodes added", symbol: "triangle-up", colour: 1 },
  { kind: "merge", name: "Nodes merged", symbol: "diamond", colour: 2 },
  { kind: "delete", name: "Nodes deleted", symbol: "x", colour: 3 },
  { kind: "rollback", name: "Step undone", symbol: "triangle-left", colour: 4 },
  { kind: "round", name: "Round ended", symbol: "circle-open", colour: 0 },
];
const LABEL_PIXELS = 56;
const FEW_POINTS = 3;

/** Runs of points with one stage. */
function stagesOf(points) {
  const stages = [];
  for (const point of points) {
    if (point.stage !== stages.at(-1)?.[0].stage) stages.push([]);
    stages.at(-1).push(point);
  }
  return stages;
}

/** A line stops between fits, where it would show a rise that never was; a lone point is joined. */
function curve(stages, field, name, line) {
  const isJoined = (i) => stages[i].length === 1 && stages[i + 1]?.length === 1;
  const along = (valueOf) =>
    stages.flatMap((points, i) => [...points.map(valueOf), ...(isJoined(i) ? [] : [null])]);
  const words = (point) =>
    `${name} error ${number(point[field])}<br>${plain(point.stage)}, epoch ` +
    `${number(point.epoch)}, ${point.hidden_nodes} hidden nodes`;
  const [x, y] = [along((point) => point.epoch), along((point) => point[field])];
  const mode = stages.some((points) => points.length < FEW_POINTS) ? "lines+markers" : "lines";
  return { name, x, y, mode, line, marker: { size: 6 }, cliponaxis: false, ...hover(along(words)) };
}

/** Each kind of event has a lane of its own, above the curves that it would otherwise hide. */
function marks(events, theme) {
  const present = MARKS.filter(({ kind }) => events.some((event) => event.kind === kind));
  return present.map(({ kind, name, symbol, colour }, lane) => {
    const found = events.filter((event) => event.kind === kind);
    return {
      name,
      mode: "markers",
      x: found.map((event) => event.epoch),
      y: found.map(() => lane),
      yaxis: "y2",
      cliponaxis: false,
      marker: { symbol, size: 8, color: theme.series[colour] },
      ...hover(found.map((event) => plain(event.detail))),
    };
  });
}

function stageLabels(stages, epochsPerPixel) {
  let free = -Infinity;
  return stages.flatMap(([{ epoch, stage }]) => {
    if (epoch < free) return [];
    free = epoch + LABEL_PIXELS * epochsPerPixel;
    const place = { x: epoch, xanchor: "left", y: 1, yref: "paper", yanchor: "top" };
    return [{ ...place, text: plain(stage), showarrow: false, font: { size: 11 } }];
  });
}

/** By validation error alone: training error often runs to zero, and would squash the rest. */
function spansMagnitudes(points) {
  const errors = points.map((point) => point.validation_error);
  const least = errors.reduce((a, b) => Math.min(a, b), Infinity);
  return errors.some((error) => error > 6 * least);
}

/** It reads `history` again at each `redraw()`. */
export function errorCurve(history) {
  return chart("Training and validation error by epoch", 400, (theme, width) => {
    const { points, events } = history;
    const stages = stagesOf(points);
    const last = Math.max(points.at(-1)?.epoch ?? 1, events.at(-1)?.epoch ?? 0);
    const epochsPerPixel = last / (width - 70);
    const labels = stageLabels(stages, epochsPerPixel);
    const labelsEnd = (labels.at(-1)?.x ?? 0) + LABEL_PIXELS * epochsPerPixel;
    const lanes = marks(events, theme);
    const lanesStart = 0.94 - 0.04 * lanes.length;
    const unseen = { text: "The curve starts with the first epoch.", showarrow: false };
    return {
      data: [
        curve(stages, "training_error", "Training", { color: theme.other, width: 1.5 }),
        curve(stages, "validation_error", "Validation", { color: theme.accent, width: 2 }),
        ...lanes,
      ],
      layout: {
        showlegend: points.length > 0,
        xaxis: {
          title: { text: "Epoch" },
          range: [0, Math.max(1.01 * last, labelsEnd)],
          showgrid: false,
          visible: points.length > 0,
        },
        yaxis: {
          title: { text: "Error" },
          type: spansMagnitudes(points) ? "log" : "linear",
          rangemode: "tozero",
          minorloglabels: "complete",
          domain: [0, lanesStart - 0.02],
          visible: points.length > 0,
        },
        yaxis2: { domain: [lanesStart, 0.95], range: [-0.5, lanes.length - 0.4], visible: false },
        shapes: stages.slice(1).map(([point]) => verticalLine(point.epoch, theme.other)),
        annotations: points.length
          ? labels
          : [{ ...unseen, xref: "paper", yref: "paper", x: 0.5, y: 0.5 }],
      },
    };
  });
}
