// A model: the finding, the evidence for it, and then the chosen variant at work.

import { links, modelRoute, path, withQuery } from "../core/addresses.js";
import { get, getAll, getIfFound } from "../core/api.js";
import { fill, h } from "../core/dom.js";
import { capitalised, counted, listed, moment, number, shortened } from "../core/format.js";
import { mayTrain } from "../core/session.js";
import { datasetLink } from "../dataset/link.js";
import { deletion } from "../widgets/deletion.js";
import { warnings } from "../widgets/feedback.js";
import { field, select } from "../widgets/fields.js";
import { heading } from "../widgets/layout.js";
import { assumptionsCard } from "./assumptions.js";
import { behaviour } from "./behaviour.js";
import { certaintyCard } from "./certainty.js";
import { exportCard, scoringCard } from "./files.js";
import { contributionCard, tradeOffCard } from "./findings.js";
import { forecastCard } from "./forecast.js";
import { predictForm } from "./predict-form.js";
import { stepwiseCard } from "./stepwise.js";
import { summary } from "./summary.js";

/** The job and the dataset that it came from: null if deleted, and undefined if not on offer. */
async function originOf({ job_id, dataset_id }) {
  const find = (kind, id) => (id && mayTrain() ? getIfFound(path`v1/${kind}/${id}`) : undefined);
  const [job, dataset] = await Promise.all([find("jobs", job_id), find("datasets", dataset_id)]);
  return { job, dataset, again: dataset && links.again(dataset.id, job?.id) };
}

function modelHeading(model, versions, { job, dataset }) {
  function label({ version }) {
    const aliases = Object.keys(model.aliases).filter((alias) => model.aliases[alias] === version);
    return aliases.length ? `${version} (${listed(aliases, 3)})` : String(version);
  }
  const menu = select(
    versions.map((one) => [one.version, label(one)]),
    {
      value: model.version,
      onchange: () => (location.hash = links.model({ name: model.name, version: menu.value })),
    },
  );
  return heading(
    model.name,
    [
      capitalised(model.task),
      `Predicts ${listed(model.targets)}`,
      counted(model.rows, "row"),
      versions.length === 1 && `Version ${label(model)}`,
      moment(model.created_at),
      dataset !== undefined && datasetLink(dataset),
      job && h("a", { href: links.job(job.id) }, "Training run"),
    ],
    versions.length > 1 && field("Version", menu, null, "inline"),
  );
}

/** With `?variant=NAME` it starts on that variant, and otherwise on the key nodes. */
export async function modelPage({ id, query }) {
  // Everything after this names the version, so a newer one cannot arrive in mid-page.
  const model = await get(path`v1/models/${id}`);
  const [report, versions, origin] = await Promise.all([
    get(modelRoute(model, "key-nodes")),
    getAll(path`v1/models/${model.name}/versions`),
    originOf(model),
  ]);
  const variants = new Map(model.variants.map((variant) => [variant.name, variant]));
  const label = ({ name, inputs, error }) =>
    `${name}: ${counted(inputs.length, "input")}, error ${number(error)}`;
  const menu = select(
    model.variants.map((variant) => [variant.name, label(variant)]),
    {
      value: [query.get("variant"), "key", "full"].find((name) => variants.has(name)),
      onchange: () => pick(menu.value),
    },
  );
  const chosen = () => variants.get(menu.value);
  const asked = query.get("variant") ?? menu.value;
  const unknown = `This model has no variant ${asked}, so the page shows ${menu.value}.`;
  const substitution = h("div.outcome", warnings(variants.has(asked) ? [] : [unknown]));
  const needs = h("p.muted");
  const tradeOff = tradeOffCard(model, report, origin.again, chosen, pick);
  const isForecast = model.task === "forecasting";
  const atWork = isForecast
    ? [forecastCard(model)]
    : [behaviour(model), predictForm(model, report), scoringCard(model)];

  function useChosen() {
    needs.textContent = `Needs ${listed(
      chosen().inputs.map((name) => shortened(name, 24)),
      8,
    )}`;
    for (const part of atWork) part.use(chosen());
  }

  function pick(variant) {
    menu.value = variant;
    fill(substitution);
    history.replaceState(null, "", withQuery(links.model(model), { variant }));
    tradeOff.redraw?.();
    useChosen();
  }

  useChosen();
  const evidence = [h("div.pair", contributionCard(report), tradeOff), certaintyCard(report)];
  const picker = h("div.picker", field("Variant", menu, null, "inline"), needs);
  const exporting = mayTrain() && exportCard(model, chosen);
  return [
    modelHeading(model, versions, origin),
    substitution,
    summary(model, report),
    warnings(model.warnings),
    isForecast
      ? [picker, atWork, evidence, exporting]
      : [
          evidence,
          report.stepwise && stepwiseCard(model, report),
          // The picker stays in view only beside what depends on it.
          h("div.page", picker, atWork.slice(0, -1), h("div.pair", atWork.at(-1), exporting)),
        ],
    assumptionsCard(model, origin.again),
    mayTrain() &&
      deletion(
        "Delete this version",
        `Delete version ${model.version} of ${model.name}? Calls that name it will fail.`,
        path`v1/models/${model.name}@${model.version}`,
      ),
  ];
}
