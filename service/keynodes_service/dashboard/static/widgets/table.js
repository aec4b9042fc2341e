// A table that stays quick with thousands of rows: it shows a page of them, and can be searched.

import { getPage } from "../core/api.js";
import { fill, h } from "../core/dom.js";
import { number } from "../core/format.js";
import { outcome } from "./feedback.js";
import { searchInput } from "./fields.js";

/** `onchange` is called when the `search` or the `limit` on rows has changed. */
function frame(label, columns, pageSize, onchange) {
  const shown = columns.filter(Boolean);
  const setLimit = (limit) => {
    element.limit = limit;
    onchange();
  };
  const search = searchInput(label, () => setLimit(pageSize));
  const more = h("button.link", {
    type: "button",
    onclick: () => setLimit(2 * element.limit + 3 * pageSize),
  });
  const [body, none] = [h("tbody"), h("p.muted", "No name matches.")];
  const titles = shown.map(([title, , className = ""]) =>
    h("th", { className, scope: "col" }, title),
  );
  const row = (item) =>
    h(
      "tr",
      shown.map(([, cellOf, className = ""], index) =>
        h(index ? "td" : "th", index ? { className } : { className, scope: "row" }, cellOf(item)),
      ),
    );

  /** `moreWords` is the label of the button for more rows, if there are any. */
  function show(items, moreWords) {
    const focused = body.contains(document.activeElement) && document.activeElement;
    fill(body, items.map(row));
    const isSame = (one) => one === focused || (one.href && one.href === focused.href);
    if (focused) [...body.querySelectorAll("a, input, select")].find(isSame)?.focus();
    more.hidden = !moreWords;
    fill(more, moreWords);
    none.hidden = items.length > 0 || !search.value;
  }

  const element = h(
    "div.table",
    { limit: pageSize, search, show },
    search,
    h("div.scroll", h("table", { ariaLabel: label }, h("thead", h("tr", titles)), body)),
    none,
    more,
  );
  return element;
}

/**
 * Each column is `[title, cellOf, classes]`; the first names the row. The classes are `figure`,
 * which aligns right, and `wide`, which a narrow screen leaves out. Its `update(items)` redraws it.
 */
export function table(label, columns, items, { pageSize = 25, nameOf } = {}) {
  const element = frame(label, columns, pageSize, update);
  function update(latest = items) {
    items = latest;
    const found = items.filter((item) => !nameOf || element.search.finds(nameOf(item)));
    const left = found.length - element.limit;
    element.search.hidden = !nameOf || items.length <= pageSize;
    element.show(found.slice(0, element.limit), left > 0 && `Show more (${number(left)} left)`);
  }
  update();
  return Object.assign(element, { update });
}

/** The same for a list that the service pages and searches. `refresh()` renews its `items`. */
export async function servedTable(label, columns, address, { pageSize, isSearchable }) {
  const result = outcome();
  const element = frame(label, columns, pageSize, () => result.show(refresh));
  let latest = 0;
  async function refresh() {
    const call = ++latest;
    const query = { search: element.search.value.trim() || null };
    const { items, hasMore } = await getPage(address, query, element.limit);
    if (call !== latest) return;
    element.items = items;
    element.search.hidden &&= !(isSearchable && hasMore);
    element.show(items, hasMore && "Show more");
  }
  element.search.hidden = true;
  element.append(result);
  await refresh();
  return Object.assign(element, { refresh });
}
