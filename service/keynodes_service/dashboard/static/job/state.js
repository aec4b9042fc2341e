// What can be said and done in each state of a job.

import { links, modelRoute, path } from "../core/addresses.js";
import { getIfFound, post } from "../core/api.js";
import { h } from "../core/dom.js";
import { duration } from "../core/format.js";
import { firstUpload } from "../dataset/upload.js";
import { finding } from "../model/summary.js";
import { action, failure, outcome } from "../widgets/feedback.js";
import { badge, disclosure } from "../widgets/layout.js";

const line = (job, words, ...controls) =>
  h("div.spread", h("p.row", badge(job.status), words), h("div.row", controls));

export function activeState(job, progress) {
  const result = outcome();
  const cancel = action(result, async () => void (await post(path`v1/jobs/${job.id}/cancel`)));
  const doing = job.status === "queued" ? "Waiting for a worker." : "Training.";
  const retried = job.attempt > 1 ? ` This is attempt ${job.attempt}.` : "";
  const words = `${doing}${retried} It goes on if you leave this page.`;
  return [line(job, words, h("button", { onclick: cancel }, "Cancel job")), progress, result];
}

/** `dataset` is null if it has been deleted. */
export function endedState(job, dataset, signal) {
  const again =
    dataset &&
    h("a.button", { href: links.again(dataset.id, job.id) }, "Change settings and train again");
  const withNewFile =
    !dataset &&
    disclosure(
      "Train with these settings on a new upload",
      firstUpload(signal, () => job.request),
    );
  if (!job.model) {
    const why = job.status === "failed" && failure({ message: job.error });
    return [line(job, "No model was made.", again), why, withNewFile];
  }
  const took = `Version ${job.model.version} took ${duration(job.started_at, job.finished_at)}.`;
  const result = outcome({ announce: false });
  result.show(async () => {
    const report = await getIfFound(modelRoute(job.model, "key-nodes"));
    if (!report) return line(job, `${took} It has since been deleted.`, again);
    const open = h("a.button.primary", { href: links.model(job.model) }, "Open the model");
    return [line(job, took, again, open), finding(report)];
  });
  return [result, withNewFile];
}
