// Each input's contribution as a bar, their running total, and the θ line that it must reach.

import { counted, exactPercent, percent } from "../core/format.js";
import { chart, hover, short, verticalLine } from "./chart.js";

const ALWAYS_SHOWN = 9;
const MOST_KEY_NODES = 80;
const MOST_UNTESTED = 15;
const ROW_PIXELS = 22;

const total = (rows) => rows.reduce((sum, row) => sum + row.contribution, 0);

/** The leading inputs and the key nodes, and then a row for the rest of each kind. */
function rowsOf(report) {
  const isTested = report.key_nodes.length > 0;
  const marked = new Set(isTested ? report.key_nodes : report.threshold_nodes);
  const rows = report.inputs.map((input) => ({ ...input, isMarked: marked.has(input.name) }));
  const shown = rows
    .filter((row, rank) => rank < ALWAYS_SHOWN || row.isMarked)
    .slice(0, isTested ? MOST_KEY_NODES : MOST_UNTESTED);
  const rest = rows.filter((row) => !shown.includes(row));
  if (rest.length < 3) return rows;
  const [more, others] = [true, false].map((is) => rest.filter((row) => row.isMarked === is));
  const moreName = isTested
    ? counted(more.length, "more key node")
    : `${more.length} more within θ`;
  return [
    ...shown,
    more.length && {
      name: moreName,
      contribution: total(more),
      cumulative: more.at(-1).cumulative,
      isMarked: true,
      isRest: true,
    },
    others.length && {
      name: counted(others.length, "other"),
      contribution: total(others),
      cumulative: 1,
      isRest: true,
    },
  ].filter(Boolean);
}

function words(row) {
  const standIn = row.replaced_by ? `<br>${short(row.replaced_by)} stands in for it` : "";
  return (
    `${short(row.name, 60)}<br>${percent(row.contribution)} of the contribution<br>` +
    `${percent(row.cumulative)} with all that rank higher${standIn}`
  );
}

function bars(name, rows, color, theme, width) {
  return {
    type: "bar",
    orientation: "h",
    name,
    // The rest are many small bars, and one long one would say the opposite.
    x: rows.map((row) => (row.isRest ? 0 : row.contribution)),
    y: rows.map((row) => row.place),
    width,
    marker: { color },
    text: rows.map((row) => percent(row.contribution) + (row.isRest ? " in all" : "")),
    textposition: "outside",
    textfont: { color: theme.muted, size: 11 },
    constraintext: "none",
    cliponaxis: false,
    ...hover(rows.map(words)),
  };
}

/** Two panels, since bars on a scale that reaches 100% would be too short to compare. */
export function contributionChart(report) {
  const rows = rowsOf(report).map((row, place) => ({ ...row, place }));
  const height = Math.max(345, ROW_PIXELS * rows.length + 70);
  // As a share of a row. However few they are, bars stay slim.
  const thickness = Math.min(0.68, rows.length / 11);
  const markedName = report.key_nodes.length ? "Key node" : "Within θ";
  return chart("Each input's share of the contribution", height, (theme, width) => ({
    data: [
      bars(
        markedName,
        rows.filter((row) => row.isMarked),
        theme.accent,
        theme,
        thickness,
      ),
      bars(
        "Other",
        rows.filter((row) => !row.isMarked),
        theme.other,
        theme,
        thickness,
      ),
      {
        xaxis: "x2",
        x: rows.map((row) => row.cumulative),
        y: rows.map((row) => row.place),
        mode: "lines+markers",
        line: { color: theme.muted, width: 1 },
        marker: { size: 5 },
        cliponaxis: false,
        showlegend: false,
        ...hover(rows.map(words)),
      },
    ],
    layout: {
      barmode: "overlay",
      showlegend: true,
      margin: { r: 20 },
      xaxis: {
        domain: [0, 0.66],
        range: [0, (width < 420 ? 1.6 : 1.25) * rows[0].contribution],
        visible: false,
      },
      xaxis2: {
        domain: [0.69, 1],
        range: [0, 1],
        anchor: "y",
        title: { text: "Running total" },
        tickvals: [0, 1],
        tickformat: ".0%",
      },
      yaxis: {
        range: [rows.length - 0.5, -0.5],
        tickvals: rows.map((row) => row.place),
        ticktext: rows.map((row) => short(row.name, Math.round(width / 21))),
        tickfont: { color: theme.text },
        showgrid: false,
      },
      shapes: [{ ...verticalLine(report.threshold, theme.mark, "dash"), xref: "x2" }],
      annotations: [
        {
          text: `θ = ${exactPercent(report.threshold)}`,
          font: { color: theme.mark, weight: 600 },
          showarrow: false,
          ...{ x: report.threshold, xref: "x2", y: 1, yref: "paper", yanchor: "bottom" },
        },
      ],
    },
  }));
}
