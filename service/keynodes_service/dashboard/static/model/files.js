// Files in and out: scoring a table, and exporting the model.

import { modelRoute } from "../core/addresses.js";
import { request, save } from "../core/api.js";
import { h } from "../core/dom.js";
import { bytes, capitalised } from "../core/format.js";
import { fileOptions } from "../dataset/file-options.js";
import { dropZone } from "../widgets/drop-zone.js";
import { action, outcome, warnings } from "../widgets/feedback.js";
import { field, select, tickBox } from "../widgets/fields.js";
import { card, disclosure } from "../widgets/layout.js";
import { areValid, controlsIn, showRefusal } from "../widgets/mistakes.js";
import { onlyIf, option, readOptions, showWhatApplies } from "../widgets/options.js";
import { bandMenu } from "./answer.js";
import { thresholdField } from "./decision.js";

const FORMATS = [
  ["csv", "CSV"],
  ["parquet", "Parquet"],
];
const BESIDE = [
  ["all", "Its row number and all its columns"],
  ["number", "Its row number"],
  ["id", "One column, such as an id"],
];

/** Saves a reply as a file, and says so. */
export async function saved(reply, name) {
  const { size } = await save(reply, name);
  const doubts = JSON.parse(reply.headers.get("Keynodes-Warnings") ?? "[]");
  return [h("p.notice", `Saved ${name} (${bytes(size)}).`), warnings(doubts)];
}

/** Its `use(variant)` says which variant scores. */
export function scoringCard(model) {
  const threshold = thresholdField(model);
  let variant;
  const beside = select(BESIDE);
  const reading = disclosure("How to read the file", fileOptions());
  const result = outcome();

  async function score(file) {
    const controls = controlsIn(element);
    if (!areValid(controls)) return;
    const query = readOptions(element, {
      variant: variant.name,
      row_number: beside.value !== "id",
      include_columns: beside.value === "all",
    });
    const name = `${file.name.replace(/(\.\w+)?(\.gz|\.zip)?$/, "")}-scored.${query.format}`;
    return request(modelRoute(model, "score"), { method: "POST", body: file, query }).then(
      (reply) => saved(reply, name),
      (error) => showRefusal(controls, error),
    );
  }

  // Kept, so that a refused file can be scored again with other options.
  let last;
  const again = h("button", { hidden: true, onclick: () => take(last) }, "Score it again");
  function take(file) {
    last = file;
    again.hidden = false;
    result.show(() => score(file), `Scoring ${file.name}…`);
  }

  const element = card(
    "Score a file",
    "It needs the variant's inputs. You get a prediction for every row.",
    field("Beside each answer", beside),
    onlyIf(() => beside.value === "id", option("id_column", h("input", { required: true }))),
    h(
      "div.fields",
      !model.classes && option("interval", bandMenu([["", "None"]])),
      option("format", select(FORMATS)),
    ),
    threshold,
    option("explain", tickBox(), null, "ticked"),
    dropZone("Drop a table to score, or choose a file", "CSV, Excel, Parquet or JSON", take),
    result,
    reading,
    h("p", again),
  );
  element.use = (chosen) => threshold.use((variant = chosen));
  element.onchange = () => showWhatApplies(element);
  showWhatApplies(element);
  return element;
}

/** `chosen()` gives the variant. */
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
