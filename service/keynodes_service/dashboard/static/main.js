// Shows the page that the address names: #/, #/datasets/ID, #/jobs/ID or #/models/REF.

import { links } from "./core/addresses.js";
import { ApiError } from "./core/api.js";
import { h } from "./core/dom.js";
import { refreshSession } from "./core/session.js";
import { datasetPage } from "./dataset/page.js";
import { homePage } from "./home/page.js";
import { jobPage } from "./job/page.js";
import { modelPage } from "./model/page.js";
import { zoneFor } from "./widgets/drop-zone.js";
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
  if (!PAGES.has(kind) || (kind && !id)) {
    throw new ApiError(404, "There is no page at this address.");
  }
  await refreshSession();
  return PAGES.get(kind)({ id: decodeURIComponent(id), query: new URLSearchParams(query), signal });
}

function errorPage(error) {
  const isFinal = error.status === 403 || error.status === 404;
  return [
    heading(error.status === 404 ? "Not found, or deleted" : "This page cannot be shown"),
    failure(error, !isFinal && show),
    h("p", h("a.button", { href: links.home }, "Go to the home page")),
  ];
}

async function show() {
  visit.abort();
  const { signal } = (visit = new AbortController());
  main.ariaBusy = "true";
  const content = await build(signal).catch(errorPage);
  if (signal.aborted) return;
  main.replaceChildren(h("div.page", content));
  main.ariaBusy = "false";
  const title = main.querySelector("h1");
  document.title = `${title.textContent} · Keynodes`;
  title.focus({ preventScroll: true });
  scrollTo(0, 0);
}

/** A file may be dropped anywhere. On a page that takes none, it is a new table. */
async function takeDrop({ target, dataTransfer }) {
  const files = [...dataTransfer.files];
  if (!zoneFor(target)) {
    history.pushState(null, "", links.home);
    await show();
  }
  const zone = zoneFor(target);
  zone?.scrollIntoView({ block: "nearest" });
  zone?.take(files);
}

addEventListener("hashchange", show);
addEventListener("keychange", async () => {
  // A key that is refused is reported by the request that asked for it.
  if (await refreshSession().catch(() => false)) show();
});
for (const type of ["dragover", "drop"]) {
  addEventListener(type, (event) => {
    if (!event.dataTransfer.types.includes("Files")) return;
    event.preventDefault();
    if (type === "drop") takeDrop(event);
  });
}
show();
