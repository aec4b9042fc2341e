import { links } from "../core/addresses.js";
import { remove } from "../core/api.js";
import { h } from "../core/dom.js";
import { action, outcome } from "./feedback.js";

/** The foot of a page: deletes what it shows, once confirmed, and goes home. */
export function deletion(label, question, address) {
  const result = outcome();
  const onclick = action(result, async () => {
    if (!confirm(question)) return;
    await remove(address);
    location.replace(links.home);
  });
  return h("footer.stack", h("p", h("button.link.danger", { onclick }, label)), result);
}
