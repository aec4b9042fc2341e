// How a variant behaves: its fit to held-out rows, and its response to each input.

import { confusionChart, scatterChart } from "../charts/fit.js";
import { responseChart } from "../charts/response.js";
import { modelRoute } from "../core/addresses.js";
import { get } from "../core/api.js";
import { fill, h } from "../core/dom.js";
import { number, shortened } from "../core/format.js";
import { mayTrain } from "../core/session.js";
import { outcome } from "../widgets/feedback.js";
import { field, select } from "../widgets/fields.js";
import { card, figures } from "../widgets/layout.js";
import { decisionCards } from "./decision.js";
import { metricFigure } from "./metrics.js";

const CURVES_AT_ONCE = 6;
const SHORT_NAME = 10;
// More lines than this in a small chart cannot be told apart.
const MOST_LINES = 5;

/** `draw(index)` of one of `names`, under a menu if there are several. */
function oneOf(label, names, draw) {
  const shown = h("div.stack", draw(0));
  if (names.length === 1) return shown;
  const menu = select(
    names.map((name, index) => [index, name]),
    { onchange: () => fill(shown, draw(menu.selectedIndex)) },
  );
  return [field(label, menu, null, "inline"), shown];
}

function fit(reply, variant) {
  const measured = (metrics) =>
    figures(...Object.keys(metrics).map((name) => metricFigure(name, { ...variant, metrics })));
  if (!reply) {
    const why = "This shows training rows, so it needs a key with the role train.";
    return [h("p.absent", why), measured(variant.metrics)];
  }
  if (reply.confusion) return [confusionChart(reply), measured(variant.metrics)];
  const targets = reply.samples.map(({ target }) => target);
  return oneOf("Target", targets, (index) => [
    scatterChart(reply.samples[index]),
    measured(variant.target_metrics?.[targets[index]] ?? variant.metrics),
  ]);
}

function curveGrid(curves, lines, isProbability) {
  const all = curves.flatMap(({ responses }) => lines.flatMap(({ index }) => responses[index]));
  const [low, high] = [Math.min, Math.max].map((pick) => all.reduce((a, b) => pick(a, b)));
  const margin = 0.08 * (high - low) || 0.5;
  const scale = { range: [low - margin, high + margin], isProbability };
  const grid = h("div.curves");
  const more = h("button.link", { onclick: addCurves });
  function addCurves() {
    for (const curve of curves.slice(grid.children.length).slice(0, CURVES_AT_ONCE)) {
      const caption = h("figcaption", { title: curve.input }, shortened(curve.input, 44));
      const hasLongNames = curve.values.some(
        (value) => curve.type === "category" && String(value).length > SHORT_NAME,
      );
      grid.append(
        h(hasLongNames ? "figure.broad" : "figure", caption, responseChart(curve, lines, scale)),
      );
    }
    more.hidden = grid.children.length === curves.length;
    more.textContent = `Show more (${number(curves.length - grid.children.length)} left)`;
  }
  addCurves();
  const legend = lines.map(({ name }, place) => h(`li.series-${place + 1}`, name));
  return [isProbability && h("ul.legend", legend), grid, more];
}

function responses({ outputs, curves }, { classes, positive }) {
  const isProbability = Boolean(classes);
  const lines = outputs.map((name, index) => ({ name: String(name), index }));
  if (isProbability && lines.length <= MOST_LINES) {
    // Of two classes, one is the other's mirror image.
    const shown = lines.length === 2 ? [lines[outputs.indexOf(positive ?? outputs[1])]] : lines;
    return curveGrid(curves, shown, true);
  }
  return oneOf(
    isProbability ? "Class" : "Target",
    lines.map(({ name }) => name),
    (index) => curveGrid(curves, [lines[index]], isProbability),
  );
}

/** Its `use(variant)` fills it. */
export function behaviour(model) {
  const [fitted, curves] = [outcome({ announce: false }), outcome({ announce: false })];
  const isClasses = Boolean(model.classes);
  const decision = h("div.outcome");
  const cards = h(
    "div.behaviour",
    card(
      isClasses ? "Confusion matrix" : "Predicted against actual",
      "On rows that were held out of training.",
      fitted,
    ),
    card(
      "Response curves",
      `The average ${isClasses ? "probability" : "prediction"} as one input moves. ` +
        "What the model learned need not be a cause.",
      curves,
    ),
  );
  const element = h("div.page", cards, decision);
  let latest;
  element.use = (variant) => {
    latest = variant;
    const query = { variant: variant.name };
    fill(decision);
    fitted.show(async () => {
      const reply = mayTrain() && (await get(modelRoute(model, "fit"), query));
      if (variant === latest) fill(decision, decisionCards(reply));
      return fit(reply, variant);
    });
    curves.show(async () => responses(await get(modelRoute(model, "curves"), query), model));
  };
  return element;
}
