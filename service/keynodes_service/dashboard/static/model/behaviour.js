// How a variant behaves: its fit to held-out rows, and its response to each input.

import { confusionChart, scatterChart } from "../charts/fit.js";
import { responseChart } from "../charts/response.js";
import { modelRoute } from "../core/addresses.js";
import { get, getIfAllowed } from "../core/api.js";
import { fill, h } from "../core/dom.js";
import { number, shortened } from "../core/format.js";
import { outcome } from "../widgets/feedback.js";
import { field, select } from "../widgets/fields.js";
import { card, figures } from "../widgets/layout.js";
import { metricName, metricValue } from "./metrics.js";

const CURVES_AT_ONCE = 6;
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
    figures(
      ...Object.entries(metrics).map(([name, v]) => [metricName(name), metricValue(name, v)]),
    );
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
      grid.append(h("figure", caption, responseChart(curve, lines, scale)));
    }
    more.hidden = grid.children.length === curves.length;
    more.textContent = `Show more (${number(curves.length - grid.children.length)} left)`;
  }
  addCurves();
  const legend = lines.map(({ name }, place) => h(`li.series-${place + 1}`, name));
  return [isProbability && h("ul.legend", legend), grid, more];
}

function responses({ outputs, curves }, isProbability) {
  const lines = outputs.map((name, index) => ({ name: String(name), index }));
  if (isProbability && lines.length <= MOST_LINES) {
    // Of two classes, one is the other's mirror image.
    return curveGrid(curves, lines.length === 2 ? lines.slice(1) : lines, true);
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
  const element = h(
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
  element.use = (variant) => {
    const query = { variant: variant.name };
    fitted.show(async () => fit(await getIfAllowed(modelRoute(model, "fit"), query), variant));
    curves.show(async () => responses(await get(modelRoute(model, "curves"), query), isClasses));
  };
  return element;
}
