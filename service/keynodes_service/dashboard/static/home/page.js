// The drop zone, the models by name, and the jobs and datasets from the newest.

import { links } from "../core/addresses.js";
import { getAll, pause } from "../core/api.js";
import { fill, h } from "../core/dom.js";
import { capitalised, listed, moment, number, percent } from "../core/format.js";
import { mayTrain } from "../core/session.js";
import { firstUpload } from "../dataset/upload.js";
import { isActive } from "../job/follow.js";
import { failure, reconnecting } from "../widgets/feedback.js";
import { badge, card } from "../widgets/layout.js";
import { servedTable, table } from "../widgets/table.js";

const REFRESH_MS = 2000;

const link = (href, words) => h("a", { href }, words);

/** Its `refresh()` fetches the models again. */
async function modelCard() {
  const aliases = (model) =>
    h(
      "small",
      listed(Object.entries(model.aliases).map(([alias, version]) => `${alias}: ${version}`)),
    );
  const columns = [
    ["Name", (model) => [link(links.model(model), model.name), aliases(model)]],
    ["Task", (model) => capitalised(model.task)],
    ["Version", (model) => model.version, "figure"],
    ["Trained", (model) => moment(model.created_at), "figure wide muted"],
  ];
  const list = table("Models", columns, [], { pageSize: 15, nameOf: ({ name }) => name });
  const none = h("p.muted", "None yet. A model appears here once it is trained.");
  async function refresh() {
    const models = await getAll("v1/models");
    list.update(models);
    list.hidden = !models.length;
    none.hidden = !list.hidden;
  }
  await refresh();
  return Object.assign(card("Models", null, none, list), { refresh });
}

function jobTable() {
  const status = (job) =>
    badge(
      job.status === "running" ? `running, ${percent(job.progress, 0)}` : job.status,
      job.status,
    );
  const target = (job) => h("small", `Predicts ${listed([job.request.target].flat(), 3)}`);
  const columns = [
    ["Model", (job) => [link(links.job(job.id), job.model_name), target(job)]],
    ["Status", status],
    ["Submitted", (job) => moment(job.created_at), "figure wide muted"],
  ];
  return servedTable("Jobs", columns, "v1/jobs", { pageSize: 5 });
}

function datasetTable() {
  const size = (set) => h("small", `${number(set.rows)} rows, ${number(set.column_count)} columns`);
  const columns = [
    ["Name", (set) => [link(links.dataset(set.id), set.name ?? "Unnamed dataset"), size(set)]],
    ["Uploaded", (set) => moment(set.created_at), "figure muted"],
  ];
  return servedTable("Datasets", columns, "v1/datasets", { pageSize: 5, isSearchable: true });
}

/** Renews both lists while a job in view has yet to end, through any outage. */
async function keepUp(jobs, models, connection, signal) {
  let isBehind = false;
  while (await pause(REFRESH_MS, signal)) {
    if (!isBehind && !jobs.items.some(isActive)) continue;
    try {
      await jobs.refresh();
      await models.refresh();
      isBehind = false;
    } catch (error) {
      if (!error.isTransient) return fill(connection, failure(error));
      isBehind = true;
    }
    fill(connection, isBehind && reconnecting());
  }
}

export async function homePage({ signal }) {
  const [models, jobs, datasets] = await Promise.all([
    modelCard(),
    mayTrain() && jobTable(),
    mayTrain() && datasetTable(),
  ]);
  const connection = h("div.outcome");
  if (jobs) keepUp(jobs, models, connection, signal);
  return [
    h(
      "header.welcome",
      h("h1", { tabIndex: -1 }, "Find the inputs that matter"),
      h(
        "p.muted",
        "Train on a table, see which columns are worth measuring, and predict from those alone.",
      ),
    ),
    mayTrain()
      ? firstUpload(signal)
      : h("p.notice", "This key may use models. Uploading and training need the role train."),
    connection,
    models,
    h(
      "div.pair",
      jobs.items?.length > 0 && card("Jobs", null, jobs),
      datasets.items?.length > 0 && card("Datasets", null, datasets),
    ),
  ];
}
