import { links } from "../core/addresses.js";
import { h } from "../core/dom.js";

/** The dataset that a job or model learned from, which is null if it has been deleted. */
export const datasetLink = (dataset) =>
  dataset
    ? ["From ", h("a", { href: links.dataset(dataset.id) }, dataset.name ?? "an unnamed dataset")]
    : "Its dataset has been deleted";
