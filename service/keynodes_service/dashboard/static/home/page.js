// The drop zone, the models by name, and recent jobs and datasets.

import { links } from "../core/addresses.js";
import { getAll, getIfAllowed } from "../core/api.js";
import { fill, h } from "../core/dom.js";
import { capitalised, listed, moment, number, percent } from "../core/format.js";
import { firstUpload } from "../dataset/upload.js";
import { isActive } from "../job/follow.js";
import { badge, card } from "../widgets/layout.js";
import { table } from "../widgets/table.js";

const RECENT = { limit: 100 };
const REFRESH_MS = 2000;

const link = (href, words) => h("a", { href }, words);

function modelTable(models) {
  if (!models.length) return h("p.muted", "None yet. A model appears here once it is trained.");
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
  return table("Models", columns, models, { pageSize: 15, nameOf: ({ name }) => name });
}

function jobTable(jobs) {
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
  return table("Recent jobs", columns, jobs, { pageSize: 5 });
}

function datasetTable(datasets) {
  const size = (set) => h("small", `${number(set.rows)} rows, ${number(set.column_count)} columns`);
  const columns = [
    ["Name", (set) => [link(links.dataset(set.id), set.name ?? "Unnamed dataset"), size(set)]],
    ["Uploaded", (set) => moment(set.created_at), "figure muted"],
  ];
  return table("Recent datasets", columns, datasets, { pageSize: 5 });
}

/** Redrawing takes away the focus and any search, so a list that is in use is left alone. */
function liveList(draw, items) {
  const list = h("div", draw(items));
  list.update = (latest) => {
    if (list.matches(":focus-within") || JSON.stringify(latest) === JSON.stringify(items)) return;
    items = latest;
    fill(list, draw(items));
  };
  return list;
}

const recent = async (address) => (await getIfAllowed(address, RECENT))?.items;

export async function homePage({ signal }) {
  const [models, jobs, datasets] = await Promise.all([
    getAll("v1/models"),
    recent("v1/jobs"),
    recent("v1/datasets"),
  ]);
  const [modelList, jobList] = [liveList(modelTable, models), jobs && liveList(jobTable, jobs)];

  async function refresh(shown) {
    while (shown?.some(isActive)) {
      await new Promise((resolve) => setTimeout(resolve, REFRESH_MS));
      if (signal.aborted) return;
      shown = await recent("v1/jobs");
      jobList.update(shown);
      modelList.update(await getAll("v1/models"));
    }
  }
  // The lists stay as they were; opening anything in them gives the cause in words.
  refresh(jobs).catch(() => {});

  return [
    h(
      "header.welcome",
      h("h1", { tabIndex: -1 }, "Find the inputs that matter"),
      h(
        "p.muted",
        "Train on a table, see which columns are worth measuring, and predict from those alone.",
      ),
    ),
    datasets
      ? firstUpload(signal)
      : h("p.notice", "This key may use models. Uploading and training need the role train."),
    card("Models", null, modelList),
    h(
      "div.pair",
      jobs?.length > 0 && card("Recent jobs", null, jobList),
      datasets?.length > 0 && card("Recent datasets", null, datasetTable(datasets)),
    ),
  ];
}
