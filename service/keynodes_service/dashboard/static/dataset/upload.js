// Sends a file to be a dataset, and sends it again if it should be read another way.

import { links } from "../core/addresses.js";
import { post } from "../core/api.js";
import { h } from "../core/dom.js";
import { bytes } from "../core/format.js";
import { dropZone } from "../widgets/drop-zone.js";
import { outcome } from "../widgets/feedback.js";
import { areValid, controlsIn } from "../widgets/mistakes.js";
import { readOptions, writeOptions } from "../widgets/options.js";
import { loadDraft, saveDraft } from "./draft.js";
import { fileOptions } from "./file-options.js";

// By dataset. The service keeps the table and not the file, and a reload loses these.
const uploads = new Map();

/** An outcome whose `upload(file)` opens the new dataset, with its form as in `draft()`. */
function uploader(options, signal, { draft, onRefusal }) {
  const result = outcome();
  let current = new AbortController();
  result.upload = (file) => {
    if (!areValid(controlsIn(options))) return;
    // A later file takes the place of one that is still on its way.
    current.abort();
    const own = (current = new AbortController());
    const query = readOptions(options);
    const send = async () => {
      try {
        const named = { ...query, name: file.name };
        const dataset = await post("v1/datasets", { body: file, query: named, signal: own.signal });
        uploads.set(dataset.id, { file, query });
        if (draft) saveDraft(dataset.id, draft());
        if (!signal.aborted) location.hash = links.dataset(dataset.id);
      } catch (error) {
        if (error.status === 422) onRefusal?.(file);
        throw error;
      }
    };
    result.show(send, `Reading ${file.name} (${bytes(file.size)})…`);
  };
  return result;
}

const retryForm = (options, upload) => {
  const onsubmit = (event) => {
    event.preventDefault();
    upload();
  };
  return h("form.stack", { onsubmit }, options, h("p", h("button", "Read it again")));
};

/** A drop zone for a new table. The options appear once a file has been refused. */
export function firstUpload(signal, draft) {
  const options = fileOptions();
  let refused;
  const retry = h(
    "div.card",
    { hidden: true },
    retryForm(options, () => result.upload(refused)),
  );
  const onRefusal = (file) => {
    refused = file;
    retry.hidden = false;
  };
  const result = uploader(options, signal, { draft, onRefusal });
  const zone = dropZone(
    "Drop a table here, or choose a file",
    "CSV, Excel, Parquet or JSON, zipped or not",
    (file) => {
      // What suited the last file must not be forced on this one.
      writeOptions(options, {});
      retry.hidden = true;
      result.upload(file);
    },
  );
  return h("div.stack", zone, result, retry);
}

/** The dataset's read options. The new dataset gets this one's job form. */
export function uploadAgain(dataset, signal) {
  const { file, query } = uploads.get(dataset.id) ?? {};
  const options = fileOptions(dataset, query);
  const result = uploader(options, signal, { draft: () => loadDraft(dataset.id) });
  return [
    file
      ? retryForm(options, () => result.upload(file))
      : [
          options,
          dropZone("Drop or choose the file again", "It becomes a new dataset", result.upload),
        ],
    result,
  ];
}
