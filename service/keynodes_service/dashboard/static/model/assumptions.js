// What the job assumed about its table, or was told, and the way to change that.

import { h } from "../core/dom.js";
import { capitalised, exactPercent, number } from "../core/format.js";
import { sentence } from "../widgets/feedback.js";
import { card } from "../widgets/layout.js";
import { table } from "../widgets/table.js";

function validationWords({ validation: { group, time }, validation_inferred }) {
  const how =
    (group != null && `Rows with the same ${group} were held out together.`) ||
    (time != null && `Later rows, by ${time}, tested what earlier ones taught.`) ||
    "The rows were taken to be independent, and held out at random.";
  return `${how} ${validation_inferred ? "That was inferred from the table." : "The job said so."}`;
}

function boundWords([low, high], target) {
  const ends = [low != null && `below ${number(low)}`, high != null && `above ${number(high)}`];
  return (
    ends.some(Boolean) && `A prediction of ${target} is never ${ends.filter(Boolean).join(" or ")}.`
  );
}

function aimWords({ sensitivity, precision, costs }) {
  if (sensitivity)
    return `The threshold was set for a sensitivity of ${exactPercent(sensitivity)}.`;
  if (precision) return `The threshold was set for a precision of ${exactPercent(precision)}.`;
  if (!costs) return "The job gave the threshold.";
  const [miss, alarm] = [costs.false_negative, costs.false_positive].map((cost) => number(cost));
  return `The threshold was set for the least cost, at ${miss} a miss and ${alarm} a false alarm.`;
}

const objectiveWords = ({
  objective: { weight, loss, exposure, decision },
  link,
  bounds,
  targets,
}) => [
  weight != null && `Each row counted by its ${weight}.`,
  loss !== "auto" && `It was trained with the ${loss.replace(/^[pt]/, capitalised)} loss.`,
  link === "log" && "The inputs' effects multiply, through a log link.",
  exposure != null && `The prediction is a rate times ${exposure}.`,
  decision && aimWords(decision),
  ...(bounds ?? []).map((ends, index) => boundWords(ends, targets[index])),
];

/** `again` is a link to the job's form, if there still is one. */
export function assumptionsCard(model, again) {
  const leftOut = Object.entries(model.left_out);
  const reasons = [
    ["Left out", ([name]) => name],
    ["Why", ([, why]) => sentence(why), "muted"],
  ];
  const facts = [model.validation && validationWords(model), ...objectiveWords(model)].filter(
    Boolean,
  );
  if (!facts.length && !leftOut.length && !again) return null;
  return card(
    "How it was trained",
    null,
    facts.length > 0 &&
      h(
        "ul.points",
        facts.map((fact) => h("li", fact)),
      ),
    leftOut.length > 0 &&
      table("Columns left out", reasons, leftOut, { pageSize: 5, nameOf: ([name]) => name }),
    again && h("p", h("a.button", { href: again }, "Change settings and train again")),
  );
}
