// A job: its state, and its error curve as it grows.

import { errorCurve } from "../charts/error-curve.js";
import { links, modelRoute, path } from "../core/addresses.js";
import { get, post } from "../core/api.js";
import { fill, h } from "../core/dom.js";
import { capitalised, duration, listed, moment, number, percent } from "../core/format.js";
import { action, failure, outcome, waiting, warnings } from "../widgets/feedback.js";
import { badge, card, disclosure, figures, heading } from "../widgets/layout.js";
import { table } from "../widgets/table.js";
import { follow, isActive } from "./follow.js";

const EVENT_COLUMNS = [
  ["Stage", (event) => event.stage],
  ["Epoch", (event) => number(Math.round(event.epoch)), "figure"],
  ["What happened", (event) => event.detail],
];

/** What can be said and done in each state. It is rebuilt only when the state changes. */
function state(job, progress) {
  const again = links.again(job.dataset_id, job.id);
  const trainAgain = h("a.button", { href: again }, "Change settings and train again");
  const result = outcome();
  const line = (words, ...controls) =>
    h("div.spread", h("p.row", badge(job.status), words), h("div.row", controls));
  if (isActive(job)) {
    const cancel = action(result, async () => void (await post(path`v1/jobs/${job.id}/cancel`)));
    const doing = job.status === "queued" ? "Waiting for a worker." : "Training.";
    const retried = job.attempt > 1 ? ` This is attempt ${job.attempt}.` : "";
    const words = `${doing}${retried} It goes on if you leave this page.`;
    return [line(words, h("button", { onclick: cancel }, "Cancel job")), progress, result];
  }
  if (job.status === "failed") {
    return [line("No model was made.", trainAgain), failure({ message: job.error })];
  }
  if (job.status === "cancelled") return line("No model was made.", trainAgain);
  result.show(async () => h("p.finding", (await get(modelRoute(job.model, "key-nodes"))).finding));
  const open = h("a.button.primary", { href: links.model(job.model) }, "Open the model");
  const took = `Version ${job.model.version} took ${duration(job.started_at, job.finished_at)}.`;
  return [line(took, trainAgain, open), result];
}

const latest = (point) =>
  figures(
    ["Stage", point.stage],
    ["Validation error", number(point.validation_error)],
    ["Training error", number(point.training_error)],
    ["Hidden nodes", number(point.hidden_nodes)],
  );

export async function jobPage({ id, signal }) {
  const first = await get(path`v1/jobs/${id}`);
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
  let shown;

  function onJob(job) {
    bar.value = job.progress;
    share.textContent = percent(job.progress, 0);
    curveCard.hidden = !isActive(job) && !history.points.length;
    if (!isActive(job)) fill(now);
    if (job.status === shown?.status && job.attempt === shown.attempt) return;
    shown = job;
    fill(status, state(job, h("div.progress", bar, share)));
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

  const onConnection = (isUp) =>
    fill(connection, !isUp && waiting("The service is not answering. Trying again…"));

  onJob(first);
  log.hidden = true;
  follow(id, signal, { onJob, onHistory, onConnection }).catch((error) =>
    fill(connection, failure(error)),
  );
  return [
    heading(`Training ${first.model_name}`, [
      capitalised(first.task),
      `Predicts ${listed([first.request.target].flat())}`,
      `Submitted ${moment(first.created_at)}`,
    ]),
    connection,
    status,
    doubts,
    curveCard,
  ];
}
