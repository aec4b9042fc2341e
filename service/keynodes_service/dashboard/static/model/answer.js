// One row's prediction: the answer, how sure it is, and what led to it.

import { h } from "../core/dom.js";
import { exactPercent, number, percent, range, shortened } from "../core/format.js";
import { warnings } from "../widgets/feedback.js";

const MOST_BARS = 6;

/** Rows of `[name, share, words]`. A share runs from -1 to 1, and a negative one points left. */
function bars(title, rows) {
  const isSigned = rows.some(([, share]) => share < 0);
  const row = ([name, share, words]) => {
    const bar = h(share < 0 ? "i.negative" : "i");
    bar.style.width = `${Math.abs(share) * (isSigned ? 50 : 100)}%`;
    const track = h(isSigned ? "span.track.signed" : "span.track", bar);
    return h(
      "li",
      h("span.name", { title: name }, shortened(name, 28)),
      track,
      h("span.figure", words),
    );
  };
  return h("div.bars", h("h3", title), h("ul", rows.map(row)));
}

const largest = (pairs) =>
  pairs.toSorted(([, a], [, b]) => Math.abs(b) - Math.abs(a)).slice(0, MOST_BARS);

function effectBars(effects, baseline, written) {
  const shown = largest(effects);
  const most = Math.abs(shown[0][1]) || 1;
  // All to the largest one's third digit, so that a tiny effect does not look precise.
  const unit = 10 ** (Math.floor(Math.log10(most)) - 2);
  const signed = (effect) =>
    `${effect < 0 ? "−" : "+"}${written(Math.round(Math.abs(effect) / unit) * unit)}`;
  const which = shown.length < effects.length ? "Largest effects" : "Effects";
  return bars(
    `${which}, from an average of ${written(baseline)}`,
    shown.map(([name, effect]) => [name, effect / most, signed(effect)]),
  );
}

// Rounding must not turn a probability into a certainty.
const likelihood = (chance) =>
  chance > 0.999 ? ">99.9%" : chance < 0.001 ? "<0.1%" : percent(chance);

const headline = (target, value, note) =>
  h("p.answer", h("span", target), h("strong", String(value)), h("small", note));

function classAnswer(model, reply) {
  const chances = largest(
    reply.classes.map((label, i) => [String(label), reply.probabilities[0][i]]),
  );
  return [
    headline(model.targets[0], reply.predictions[0], `${likelihood(chances[0][1])} likely`),
    reply.classes.length > 2 &&
      bars(
        "Probabilities",
        chances.map(([label, chance]) => [label, chance, likelihood(chance)]),
      ),
    effectBars(Object.entries(reply.effects[0]), reply.baseline[0], percent),
  ];
}

function numberAnswers(model, reply, interval) {
  return model.targets.map((target, index) => {
    const of = (values) => (model.targets.length > 1 ? values[index] : values);
    const [value, lower, upper, baseline] = ["predictions", "lower", "upper", "baseline"].map(
      (field) => of(reply[field][0]),
    );
    const written = (amount) => number(amount, upper - lower);
    const effects = Object.entries(reply.effects[0]).map(([name, effect]) => [name, of(effect)]);
    return [
      headline(
        target,
        written(value),
        `${exactPercent(interval)} interval: ${range(lower, upper)}`,
      ),
      effectBars(effects, baseline, written),
    ];
  });
}

export const answer = (model, reply, interval) => [
  model.classes ? classAnswer(model, reply) : numberAnswers(model, reply, interval),
  warnings(reply.warnings),
];
