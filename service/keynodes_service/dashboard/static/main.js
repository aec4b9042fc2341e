// Shows the page that the address names: #/, #/datasets/ID, #/jobs/ID or #/models/REF.

import { h } from "./core/dom.js";
import { datasetPage } from "./dataset/page.js";
import { homePage } from "./home/page.js";
import { jobPage } from "./job/page.js";
import { modelPage } from "./model/page.js";
import { failure } from "./widgets/feedback.js";
import { heading } from "./widgets/layout.js";

const PAGES = new Map([
  ["", homePage],
  ["datasets", datasetPage],
  ["jobs", jobPage],
  ["models", modelPage],
]);

const main = document.querySelector("main");
let visit = new AbortController();

async function build(signal) {
  const [path, query] = location.hash.split("?");
  const [, kind = "", id = ""] = path.split("/");
  if (!PAGES.has(kind) || (kind && !id)) throw new Error("There is no page at this address.");
  return PAGES.get(kind)({ id: decodeURIComponent(id), query: new URLSearchParams(query), signal });
}

async function show() {
  visit.abort();
  const { signal } = (visit = new AbortController());
  main.ariaBusy = "true";
  const content = await build(signal).catch((error) => [
    heading("This page cannot be shown"),
    failure(error),
    h("p", h("button", { onclick: show }, "Try again")),
  ]);
  if (signal.aborted) return;
  main.replaceChildren(h("div.page", content));
  main.ariaBusy = "false";
  const title = main.querySelector("h1");
  document.title = `${title.textContent} · Keynodes`;
  title.focus({ preventScroll: true });
  scrollTo(0, 0);
}

addEventListener("hashchange", show);
// A file that misses its drop zone would otherwise replace the page.
for (const type of ["dragover", "drop"]) {
  addEventListener(type, (event) => {
    if (event.dataTransfer.types.includes("Files")) event.preventDefault();
  });
}
show();
