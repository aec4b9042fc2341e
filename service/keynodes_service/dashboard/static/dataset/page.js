// A dataset: how it was read, beside the form that trains on it.

import { path } from "../core/addresses.js";
import { get } from "../core/api.js";
import { h } from "../core/dom.js";
import { counted, moment } from "../core/format.js";
import { deletion } from "../widgets/deletion.js";
import { warnings } from "../widgets/feedback.js";
import { card, heading } from "../widgets/layout.js";
import { columnTable } from "./columns.js";
import { jobForm } from "./job-form.js";
import { uploadAgain } from "./upload.js";

/** Empty if there is no such job any more. */
async function requestOf(jobId) {
  try {
    return jobId ? (await get(path`v1/jobs/${jobId}`)).request : {};
  } catch (error) {
    if (error.status === 404) return {};
    throw error;
  }
}

/** With `?like=JOB`, the form starts with that job's settings. */
export async function datasetPage({ id, query, signal }) {
  const address = path`v1/datasets/${id}`;
  const [dataset, earlier] = await Promise.all([get(address), requestOf(query.get("like"))]);
  const columns = columnTable(dataset, earlier);
  return [
    heading(dataset.name ?? "Unnamed dataset", [
      counted(dataset.rows, "row"),
      counted(dataset.column_count, "column"),
      dataset.assumed.sheet && `Sheet ${dataset.assumed.sheet}`,
      `Uploaded ${moment(dataset.created_at)}`,
    ]),
    warnings(dataset.warnings),
    h(
      "div.with-side",
      card("Train a model", null, jobForm(dataset, columns.choices, earlier, signal)),
      card(
        "How each column was read",
        "Identifiers, text, and constant or empty columns are left out of training.",
        columns,
        uploadAgain(dataset, signal),
      ),
    ),
    deletion("Delete this dataset", "Delete this dataset? Its models keep working.", address),
  ];
}
