// A model: the finding, its evidence, the chosen variant at work, and its use in production.

import { links, modelRoute, path } from "../core/addresses.js";
import { get, getAll, getIfFound } from "../core/api.js";
import { fill, h } from "../core/dom.js";
import { capitalised, counted, listed, moment } from "../core/format.js";
import { mayTrain } from "../core/session.js";
import { datasetLink } from "../dataset/link.js";
import { aliasCard } from "../production/aliases.js";
import { driftCard } from "../production/drift.js";
import { trackRecordCard } from "../production/track-record.js";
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
import { variantPicker } from "./variant-picker.js";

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
  const picker = variantPicker(model, query.get("variant"));
  const following = (part) => {
    picker.follow(part.use);
    return part;
  };
  const evidence = [
    h("div.pair", contributionCard(report), tradeOffCard(model, report, origin.again, picker)),
    certaintyCard(report),
  ];
  const exporting = mayTrain() && exportCard(model, picker.chosen);
  const isForecast = model.task === "forecasting";
  const [drift, alarm] = isForecast ? [] : driftCard(model);
  // The picker is in a section with what depends on it, and stays in view only there.
  const ofForecast = () => [
    h("div.page", picker, following(forecastCard(model))),
    evidence,
    exporting,
  ];
  const ofTable = () => [
    evidence,
    report.stepwise?.steps.length > 1 && stepwiseCard(model, report),
    h(
      "div.page",
      picker,
      following(behaviour(model)),
      following(predictForm(model, report)),
      h("div.pair", following(scoringCard(model)), exporting),
    ),
    h("div.pair", drift, trackRecordCard(model)),
  ];
  const top = h("div", modelHeading(model, versions, origin));
  const aliases = aliasCard(model, (latest) => fill(top, modelHeading(latest, versions, origin)));
  return [
    top,
    alarm,
    picker.notice,
    summary(model, report),
    warnings(model.warnings),
    isForecast ? ofForecast() : ofTable(),
    h("div.pair", aliases, assumptionsCard(model, origin.again)),
    mayTrain() &&
      deletion(
        "Delete this version",
        `Delete version ${model.version} of ${model.name}? Calls that name it will fail.`,
        path`v1/models/${model.name}@${model.version}`,
      ),
  ];
}
