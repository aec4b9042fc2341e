// A dataset: how it was read, beside the form that trains on it.

import { links, path } from "../core/addresses.js";
import { get, getIfFound } from "../core/api.js";
import { h } from "../core/dom.js";
import { counted, moment } from "../core/format.js";
import { deletion } from "../widgets/deletion.js";
import { warnings } from "../widgets/feedback.js";
import { card, disclosure, heading } from "../widgets/layout.js";
import { saveDraft } from "./draft.js";
import { jobForm } from "./job-form.js";
import { uploadAgain } from "./upload.js";

/** Fills the form from a job, and tells whether there is one. A reload then keeps later edits. */
async function startFrom(jobId, datasetId, signal) {
  const job = await getIfFound(path`v1/jobs/${jobId}`);
  if (job) saveDraft(datasetId, job.request);
  if (!signal.aborted) history.replaceState(null, "", links.dataset(datasetId));
  return Boolean(job);
}

/** With `?like=JOB`, the form starts with that job's settings. */
export async function datasetPage({ id, query, signal }) {
  const address = path`v1/datasets/${id}`;
  const dataset = await get(address);
  const isJobGone = query.has("like") && !(await startFrom(query.get("like"), id, signal));
  const [form, columns] = jobForm(dataset, signal);
  return [
    heading(dataset.name ?? "Unnamed dataset", [
      counted(dataset.rows, "row"),
      counted(dataset.column_count, "column"),
      dataset.assumed.sheet && `Sheet ${dataset.assumed.sheet}`,
      `Uploaded ${moment(dataset.created_at)}`,
    ]),
    isJobGone && warnings(["That job has been deleted, and its settings with it."]),
    warnings(dataset.warnings),
    h(
      "div.with-side",
      form,
      card(
        "How each column was read",
        "Identifiers, text, and constant or empty columns are left out of training.",
        columns,
        disclosure("Not read as you meant?", uploadAgain(dataset, signal)),
      ),
    ),
    deletion("Delete this dataset", "Delete this dataset? Its models keep working.", address),
  ];
}
