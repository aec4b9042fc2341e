// Whether the rows that a version answers are still like those that it learned from.

import { modelRoute } from "../core/addresses.js";
import { get } from "../core/api.js";
import { fill, h } from "../core/dom.js";
import { moment, number, percent } from "../core/format.js";
import { outcome, warnings } from "../widgets/feedback.js";
import { field, select } from "../widgets/fields.js";
import { badge, card, disclosure } from "../widgets/layout.js";
import { table } from "../widgets/table.js";

const PERIODS = [
  [1, "The last hour"],
  [24, "The last day"],
  [168, "The last week"],
  [720, "The last 30 days"],
];
const KINDS = {
  missing: "missing values",
  unknown_levels: "unknown values",
  stuck: "stuck",
  out_of_range: "out of range",
  higher: "higher",
  lower: "lower",
  values: "changed",
};
const ALERTS_SHOWN = 20;

const state = ({ drifted, kind }) =>
  drifted ? badge(KINDS[kind] ?? "changed", "failed") : badge("steady", "unused");

const INPUT_COLUMNS = [
  ["Input", (input) => input.name],
  ["State", state],
  ["Difference", (input) => percent(input.distance, 0), "figure"],
  [
    "Impact",
    (input) => (input.drifted ? number(Number(input.impact.toFixed(2))) : "–"),
    "figure wide",
  ],
];
const ALERT_COLUMNS = [
  ["When", (alert) => moment(alert.created_at)],
  ["What began", (alert) => alert.finding],
];

const inputTable = ({ inputs }) => [
  table("Drift of the inputs", INPUT_COLUMNS, inputs, { pageSize: 8, nameOf: ({ name }) => name }),
  h(
    "p.muted",
    "Difference is the largest share of rows that lie elsewhere than in training. Impact is how " +
      "far that moves an answer, over the answers' own spread.",
  ),
];

/** The card, and a place for the top of the page that repeats its finding if there is drift. */
export function driftCard(model) {
  const period = select(PERIODS, { value: 24, onchange: draw });
  const [result, alarm] = [outcome({ announce: false }), h("div.outcome")];
  async function content() {
    const [drift, alerts] = await Promise.all([
      get(modelRoute(model, "drift"), { hours: period.value }),
      get(`${modelRoute(model, "drift")}/alerts`, { limit: ALERTS_SHOWN }),
    ]);
    fill(alarm, drift.drifted && warnings([drift.finding]));
    return [
      h("p", drift.finding),
      drift.rows > 0 && inputTable(drift),
      alerts.items.length > 0 &&
        disclosure("Latest alerts", table("Alerts", ALERT_COLUMNS, alerts.items)),
    ];
  }
  function draw() {
    result.show(content);
  }
  draw();
  const about = "The rows that this version has answered, against those that it learned from.";
  const controls = h(
    "div.row",
    field("Period", period, null, "inline"),
    h("button.link", { onclick: draw }, "Refresh"),
  );
  return [card("Drift", about, controls, result), alarm];
}
