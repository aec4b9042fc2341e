// The table of future values that a forecast needs: what it must hold, a template, and its file.

import { modelRoute } from "../core/addresses.js";
import { request } from "../core/api.js";
import { fill, h } from "../core/dom.js";
import { counted, listed } from "../core/format.js";
import { fileOptions } from "../dataset/file-options.js";
import { dropZone } from "../widgets/drop-zone.js";
import { action, outcome } from "../widgets/feedback.js";
import { disclosure } from "../widgets/layout.js";
import { readOptions } from "../widgets/options.js";
import { saved } from "./files.js";

/**
 * `describe(needs, variant)` fills it from the service's account of what is needed. `file` is the
 * one given, `options()` say how to read it, and `onChange` is called when either changes.
 */
export function futureTable(model, onChange) {
  const [words, result] = [h("p"), outcome()];
  const options = Object.assign(fileOptions(), { onchange: onChange });
  const reading = disclosure("How to read the file", options);
  const template = h("button", "Download a template");
  const given = h("p.muted");
  const zone = dropZone(
    "Drop a table of future values, or choose a file",
    "The template, filled in, or any table with those columns",
    (file) => {
      element.file = file;
      fill(given, `The future values are from ${file.name}.`);
      onChange();
    },
  );
  const element = h(
    "div.stack",
    { hidden: true },
    h("div.spread", words, template),
    result,
    zone,
    given,
    reading,
  );

  element.options = () => readOptions(options);
  element.showOptions = () => (reading.open = true);
  element.describe = ({ time_column, series_column, covariates, complete, rows }, variant) => {
    const columns = [series_column, time_column, ...covariates].filter((name) => name != null);
    element.hidden = !covariates.length;
    fill(
      words,
      complete
        ? `The training table gave the future of ${listed(covariates)}. To try other values, give`
        : `To forecast, this model needs the future of ${listed(covariates)}. Give`,
      ` a table of ${counted(rows.length, "row")} with the columns `,
      h("b", listed(columns, Infinity)),
      ".",
    );
    template.onclick = action(result, async () => {
      const query = { variant: variant.name, format: "csv" };
      return saved(
        await request(modelRoute(model, "future"), { query }),
        `${model.name}-future.csv`,
      );
    });
  };
  return element;
}
