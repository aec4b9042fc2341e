// A job: its state, and its error curve as it grows.

import { errorCurve } from "../charts/error-curve.js";
import { path } from "../core/addresses.js";
import { get, getIfFound } from "../core/api.js";
import { fill, h } from "../core/dom.js";
import { capitalised, listed, moment, number, percent } from "../core/format.js";
import { datasetLink } from "../dataset/link.js";
import { deletion } from "../widgets/deletion.js";
import { failure, reconnecting, warnings } from "../widgets/feedback.js";
import { card, disclosure, figures, heading } from "../widgets/layout.js";
import { table } from "../widgets/table.js";
import { follow, isActive } from "./follow.js";
import { activeState, endedState } from "./state.js";

const EVENT_COLUMNS = [
  ["Stage", (event) => event.stage],
  ["Epoch", (event) => number(Math.round(event.epoch)), "figure"],
  ["What happened", (event) => event.detail],
];

const latest = (point) =>
  figures(
    ["Stage", point.stage],
    ["Validation error", number(point.validation_error)],
    ["Training error", number(point.training_error)],
    ["Hidden nodes", number(point.hidden_nodes)],
  );

export async function jobPage({ id, signal }) {
  const address = path`v1/jobs/${id}`;
  const first = await get(address);
  const dataset = await getIfFound(path`v1/datasets/${first.dataset_id}`);
  const status = h("section.card", { ariaLabel: "Status", ariaLive: "polite" });
  const bar = h("progress", { ariaLabel: "Progress" });
  const share = h("span", { ariaHidden: "true" });
  const [doubts, connection, now] = [h("div.outcome"), h("div.outcome"), h("div.outcome")];
  const history = { points: [], events: [] };
  const curve = errorCurve(history);
  const log = disclosure("What happened along the way");
  const drawLog = () =>
    log.open &&
    fill(log.lastChild, table("Events", EVENT_COLUMNS, history.events, { pageSize: 100 }));
  log.ontoggle = drawLog;
  const curveCard = card(
    "Error while training",
    "Of one network in the committee. After the first fit, each round trains on fewer inputs.",
    curve,
    now,
    log,
  );
  const remove = deletion(
    "Delete this job",
    "Delete this job and its curve? Its model stays.",
    address,
  );
  let shown;

  function onJob(job) {
    bar.value = job.progress;
    share.textContent = percent(job.progress, 0);
    curveCard.hidden = !isActive(job) && !history.points.length;
    if (!isActive(job)) fill(now);
    if (job.status === shown?.status && job.attempt === shown.attempt) return;
    shown = job;
    remove.hidden = isActive(job);
    const progress = h("div.progress", bar, share);
    fill(status, isActive(job) ? activeState(job, progress) : endedState(job, dataset, signal));
    fill(doubts, warnings(job.warnings));
  }

  function onHistory({ points, events, reset }) {
    history.points = reset ? points : history.points.concat(points);
    history.events = reset ? events : history.events.concat(events);
    log.hidden = !history.events.length;
    fill(now, history.points.length > 0 && isActive(shown) && latest(history.points.at(-1)));
    curve.redraw();
    drawLog();
  }

  const onConnection = (isUp) => fill(connection, !isUp && reconnecting());

  onJob(first);
  log.hidden = true;
  follow(id, signal, { onJob, onHistory, onConnection }).catch((error) =>
    fill(connection, failure(error)),
  );
  return [
    heading(`Training ${first.model_name}`, [
      capitalised(first.task),
      `Predicts ${listed([first.request.target].flat())}`,
      datasetLink(dataset),
      `Submitted ${moment(first.created_at)}`,
    ]),
    connection,
    status,
    doubts,
    curveCard,
    remove,
  ];
}
