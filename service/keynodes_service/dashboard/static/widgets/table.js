// A table that stays quick with thousands of rows: it shows a page of them, and can be searched.

import { fill, h } from "../core/dom.js";
import { number } from "../core/format.js";
import { searchInput } from "./fields.js";

/**
 * Each column is `[title, cellOf, classes]`; the first names the row. The classes are `figure`,
 * which aligns right, and `wide`, which a narrow screen leaves out.
 */
export function table(label, columns, items, { pageSize = 25, nameOf } = {}) {
  const shown = columns.filter(Boolean);
  const body = h("tbody");
  const more = h("button.link", { type: "button", onclick: () => draw(limit + 4 * pageSize) });
  const none = h("p.muted", "No name matches.");
  const search = searchInput(label, () => draw(pageSize));
  let limit;

  const row = (item) =>
    h(
      "tr",
      shown.map(([, cellOf, className = ""], index) =>
        h(index ? "td" : "th", index ? { className } : { className, scope: "row" }, cellOf(item)),
      ),
    );

  function draw(newLimit) {
    limit = newLimit;
    const found = items.filter((item) => !nameOf || search.finds(nameOf(item)));
    fill(body, found.slice(0, limit).map(row));
    more.hidden = found.length <= limit;
    more.textContent = `Show more (${number(found.length - limit)} left)`;
    none.hidden = found.length > 0;
  }

  draw(pageSize);
  const titles = shown.map(([title, , className = ""]) =>
    h("th", { className, scope: "col" }, title),
  );
  return h(
    "div.table",
    nameOf && items.length > pageSize && search,
    h("div.scroll", h("table", { ariaLabel: label }, h("thead", h("tr", titles)), body)),
    none,
    more,
  );
}
