// One row's prediction: the answer, how sure it is, and what led to it.

import { h } from "../core/dom.js";
import { exactPercent, number, percent, range, shortened } from "../core/format.js";
import { warnings } from "../widgets/feedback.js";
import { select } from "../widgets/fields.js";

const INTERVAL = 0.9;
const MOST_BARS = 6;

/** What a request must ask for `answer` to show a band. */
export const bandQuery = (model) => (model.classes ? {} : { interval: INTERVAL });

/** The share of outcomes that a band should hold. */
export const bandMenu = (others = []) =>
  select([...others, ...[0.5, 0.8, 0.9, 0.95].map((share) => [share, exactPercent(share)])], {
    value: INTERVAL,
  });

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
  const [label] = reply.predictions;
  const chance = reply.probabilities[0][reply.classes.indexOf(label)];
  // Under a threshold, the answer need not be the likelier class.
  const why = chance < chances[0][1] ? ", and chosen by the threshold" : "";
  return [
    headline(model.targets[0], label, `${likelihood(chance)} likely${why}`),
    reply.classes.length > 2 &&
      bars(
        "Probabilities",
        chances.map(([label, chance]) => [label, chance, likelihood(chance)]),
      ),
    reply.effects && effectBars(Object.entries(reply.effects[0]), reply.baseline[0], percent),
  ];
}

function numberAnswers(model, reply) {
  return model.targets.map((target, index) => {
    const of = (values) => (model.targets.length > 1 ? values[index] : values);
    const [value, lower, upper, baseline] = ["predictions", "lower", "upper", "baseline"].map(
      (field) => reply[field] && of(reply[field][0]),
    );
    const written = (amount) => number(amount, upper - lower);
    const effects = Object.entries(reply.effects?.[0] ?? {}).map(([name, effect]) => [
      name,
      of(effect),
    ]);
    const band = lower != null && `${exactPercent(INTERVAL)} interval: ${range(lower, upper)}`;
    return [
      headline(target, written(value), band),
      effects.length > 0 && effectBars(effects, baseline, written),
    ];
  });
}

export const answer = (model, reply) => [
  model.classes ? classAnswer(model, reply) : numberAnswers(model, reply),
  warnings(reply.warnings),
];
