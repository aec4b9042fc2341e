import { fill, h } from "../core/dom.js";
import { failure } from "./feedback.js";

/** Takes one file, dropped or chosen. Its `take(files)` does as a drop does. */
export function dropZone(title, note, onFile) {
  const refusal = h("div.outcome");
  const take = (files) => {
    zone.classList.remove("over");
    const message = `That was ${files.length} files. Drop one at a time.`;
    fill(refusal, files.length > 1 && failure({ message }));
    if (files.length === 1) onFile(files[0]);
    // Otherwise choosing the same file again, once mended, would not count as a change.
    input.value = "";
  };
  const input = h("input.unseen", { type: "file", onchange: () => take(input.files) });
  const zone = h(
    "label.drop",
    {
      take,
      ondragover: () => zone.classList.add("over"),
      ondragleave: () => zone.classList.remove("over"),
    },
    input,
    h("b", title),
    " ",
    h("small", note),
  );
  return [zone, refusal];
}

/** The zone that a drop on `target` is meant for: that one, or else the first in view. */
export const zoneFor = (target) =>
  target.closest?.(".drop") ??
  [...document.querySelectorAll(".drop")].find((zone) => zone.checkVisibility());
