// Files in and out: scoring a table, and exporting the model.

import { modelRoute } from "../core/addresses.js";
import { request, save } from "../core/api.js";
import { h } from "../core/dom.js";
import { bytes, capitalised } from "../core/format.js";
import { readOptions } from "../dataset/read-options.js";
import { action, outcome, warnings } from "../widgets/feedback.js";
import { dropZone, field, select } from "../widgets/fields.js";
import { card, disclosure } from "../widgets/layout.js";

const FORMATS = [
  ["csv", "CSV"],
  ["parquet", "Parquet"],
];

async function saved(reply, name) {
  const { size } = await save(reply, name);
  const doubts = JSON.parse(reply.headers.get("Keynodes-Warnings") ?? "[]");
  return [h("p.notice", `Saved ${name} (${bytes(size)}).`), warnings(doubts)];
}

/** `chosen()` gives the variant. */
export function scoringCard(model, chosen) {
  const id = h("input", { placeholder: "None" });
  const format = select(FORMATS);
  const options = readOptions();
  const result = outcome();

  async function score(file) {
    const query = {
      ...options.value,
      variant: chosen().name,
      id_column: id.value.trim(),
      format: format.value,
    };
    const reply = await request(modelRoute(model, "score"), { method: "POST", body: file, query });
    return saved(
      reply,
      `${file.name.replace(/(\.\w+)?(\.gz|\.zip)?$/, "")}-scored.${query.format}`,
    );
  }

  return card(
    "Score a file",
    "It needs the variant's inputs. You get a prediction for every row.",
    h("div.fields.halves", field("Id column to carry over", id), field("Save as", format)),
    dropZone("Drop a table to score, or choose a file", "CSV, Excel, Parquet or JSON", (file) =>
      result.show(() => score(file), `Scoring ${file.name}…`),
    ),
    result,
    disclosure("How to read the file", options),
  );
}

export function exportCard(model, chosen) {
  const result = outcome();
  const choice = (format, title, words, variantOf) => {
    async function download() {
      const variant = variantOf?.().name;
      const reply = await request(modelRoute(model, "export"), { query: { format, variant } });
      const name = [model.name, model.version, variant].filter(Boolean).join("-");
      return saved(reply, `${name}.${format}`);
    }
    const button = h(
      "button",
      { onclick: action(result, download, "Exporting…") },
      `Download ${title}`,
    );
    return h("div.export", h("div", h("h3", capitalised(title)), h("p.muted", words)), button);
  };
  return card(
    "Export",
    "Take the model elsewhere.",
    model.task !== "forecasting" &&
      choice("onnx", "ONNX", "The chosen variant, for any ONNX runtime.", chosen),
    choice("keynodes", "model file", "Every variant, for Python or another Keynodes service."),
    result,
  );
}
