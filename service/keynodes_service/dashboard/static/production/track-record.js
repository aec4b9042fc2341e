// A version's error on later rows whose outcomes are known, beside the error that it promised.

import { modelRoute, path } from "../core/addresses.js";
import { getAll, post, remove } from "../core/api.js";
import { h } from "../core/dom.js";
import { counted, moment, number, range } from "../core/format.js";
import { mayTrain } from "../core/session.js";
import { fileOptions } from "../dataset/file-options.js";
import { dropZone } from "../widgets/drop-zone.js";
import { action, outcome, warnings } from "../widgets/feedback.js";
import { badge, card, disclosure } from "../widgets/layout.js";
import { readOptions } from "../widgets/options.js";
import { table } from "../widgets/table.js";

const LONGEST_LABEL = 200;

export function trackRecordCard(model) {
  const address = modelRoute(model, "track-record");
  const [list, result, options] = [outcome({ announce: false }), outcome(), fileOptions()];

  const removal = ({ id }) => {
    const onclick = action(result, async () => {
      if (!confirm("Remove this entry from the track record?")) return;
      await remove(address + path`/${id}`);
      draw();
    });
    return h("button.link.danger", { onclick }, "Remove");
  };
  const columns = [
    [
      "Rows",
      (entry) => [
        entry.label ?? moment(entry.created_at),
        h("small", `${counted(entry.rows, "row")}, variant ${entry.variant}`),
      ],
    ],
    [
      "Error",
      (entry) => [number(entry.error), h("small.under", range(entry.lower, entry.upper))],
      "figure",
    ],
    ["Promised", (entry) => number(entry.promised_error), "figure"],
    ["Verdict", ({ worse }) => (worse ? badge("worse", "failed") : badge("holds", "usable"))],
    mayTrain() && ["", removal, "figure"],
  ];
  const draw = () =>
    list.show(async () => {
      const entries = await getAll(address);
      return entries.length
        ? table("Track record", columns, entries, { pageSize: 6 })
        : h("p", "Nothing has been recorded yet.");
    });

  async function record(file) {
    const query = readOptions(options, { record: true, label: file.name.slice(0, LONGEST_LABEL) });
    const reply = await post(modelRoute(model, "evaluate"), { body: file, query });
    draw();
    return [h("p.notice", reply.recorded.finding), warnings(reply.warnings)];
  }

  draw();
  return card(
    "Track record",
    "The error on later rows whose outcomes are known, against the one that training promised.",
    list,
    mayTrain() &&
      disclosure(
        "Add later rows",
        dropZone(
          "Drop a table with the outcomes, or choose a file",
          "Only its figures are kept",
          (file) => result.show(() => record(file), `Evaluating ${file.name}…`),
        ),
        options,
      ),
    result,
  );
}
