// Sends a file to be a dataset, and sends it again if it should be read another way.

import { links } from "../core/addresses.js";
import { post } from "../core/api.js";
import { h } from "../core/dom.js";
import { bytes } from "../core/format.js";
import { failure, outcome } from "../widgets/feedback.js";
import { dropZone } from "../widgets/fields.js";
import { disclosure } from "../widgets/layout.js";
import { readOptions } from "./read-options.js";

// By dataset. The service keeps the table and not the file, and a reload loses these.
const uploads = new Map();

function uploader(options, signal, onRefusal) {
  const result = outcome();
  result.upload = (file) => {
    const query = options.value;
    const send = async () => {
      try {
        const named = { ...query, name: file.name };
        const dataset = await post("v1/datasets", { body: file, query: named });
        uploads.set(dataset.id, { file, query });
        if (!signal.aborted) location.hash = links.dataset(dataset.id);
      } catch (error) {
        if (error.status === 422) onRefusal?.(file);
        return failure(error);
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

/** The home page's drop zone. The options appear once a file has been refused. */
export function firstUpload(signal) {
  const options = readOptions();
  let refused;
  const retry = h(
    "div.card",
    { hidden: true },
    retryForm(options, () => result.upload(refused)),
  );
  const result = uploader(options, signal, (file) => {
    refused = file;
    retry.hidden = false;
  });
  const zone = dropZone(
    "Drop a table here, or choose a file",
    "CSV, Excel, Parquet or JSON, zipped or not",
    (file) => {
      // What suited the last file must not be forced on this one.
      retry.querySelector("form").reset();
      retry.hidden = true;
      result.upload(file);
    },
  );
  return h("div.stack", zone, result, retry);
}

export function uploadAgain(dataset, signal) {
  const { file, query } = uploads.get(dataset.id) ?? {};
  const options = readOptions(dataset.assumed, query);
  const result = uploader(options, signal);
  return disclosure(
    "Not read as you meant?",
    file
      ? retryForm(options, () => result.upload(file))
      : [
          options,
          dropZone("Drop or choose the file again", "It becomes a new dataset", result.upload),
        ],
    result,
  );
}
