// A model: the finding, the evidence for it, and then the chosen variant at work.

import { links, modelRoute, path, withQuery } from "../core/addresses.js";
import { get, getAll } from "../core/api.js";
import { h } from "../core/dom.js";
import { capitalised, counted, listed, moment, number, shortened } from "../core/format.js";
import { deletion } from "../widgets/deletion.js";
import { warnings } from "../widgets/feedback.js";
import { field, select } from "../widgets/fields.js";
import { heading } from "../widgets/layout.js";
import { behaviour } from "./behaviour.js";
import { exportCard, scoringCard } from "./files.js";
import { contributionCard, tradeOffCard } from "./findings.js";
import { forecastCard } from "./forecast.js";
import { predictForm } from "./predict-form.js";
import { summary } from "./summary.js";

function modelHeading(model, versions) {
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
      model.job_id && h("a", { href: links.job(model.job_id) }, "Training run"),
    ],
    versions.length > 1 && field("Version", menu, null, "inline"),
  );
}

/** With `?variant=NAME` it starts on that variant, and otherwise on the key nodes. */
export async function modelPage({ id, query }) {
  // Everything after this names the version, so a newer one cannot arrive in mid-page.
  const model = await get(path`v1/models/${id}`);
  const [report, versions] = await Promise.all([
    get(modelRoute(model, "key-nodes")),
    getAll(path`v1/models/${model.name}/versions`),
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
  const needs = h("p.muted");
  const tradeOff = tradeOffCard(model, report, chosen, pick);
  const isForecast = model.task === "forecasting";
  const atWork = isForecast
    ? [forecastCard(model)]
    : [behaviour(model), predictForm(model, report)];

  function useChosen() {
    needs.textContent = `Needs ${listed(
      chosen().inputs.map((name) => shortened(name, 24)),
      8,
    )}`;
    for (const part of atWork) part.use(chosen());
  }

  function pick(variant) {
    menu.value = variant;
    history.replaceState(null, "", withQuery(links.model(model), { variant }));
    tradeOff.redraw?.();
    useChosen();
  }

  useChosen();
  const evidence = h("div.pair", contributionCard(model, report), tradeOff);
  const picker = h("div.picker", field("Variant", menu, null, "inline"), needs);
  const files = [!isForecast && scoringCard(model, chosen), exportCard(model, chosen)];
  return [
    modelHeading(model, versions),
    summary(model, report),
    warnings(model.warnings),
    isForecast
      ? [picker, atWork, evidence, files]
      : [evidence, picker, atWork, h("div.pair", files)],
    deletion(
      "Delete this version",
      `Delete version ${model.version} of ${model.name}? Calls that name it will fail.`,
      path`v1/models/${model.name}@${model.version}`,
    ),
  ];
}
