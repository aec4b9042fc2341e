// Asks a model about one row that was typed into fields.

import { modelRoute } from "../core/addresses.js";
import { post } from "../core/api.js";
import { fill, h } from "../core/dom.js";
import { DATE_ORDERS } from "../dataset/file-options.js";
import { select, valueOf } from "../widgets/fields.js";
import { option } from "../widgets/options.js";
import { curlCall } from "./curl.js";
import { requestColumns } from "./input-field.js";

/** `send(row, query)` gives the reply. `dateOrder` shows once a date is ambiguous. */
export function rowRequest(model) {
  const address = modelRoute(model, "predict");
  const amounts = [...requestColumns(model).values()]
    .filter(({ type }) => type === "number")
    .map(({ name }) => name);
  const order = select([["", "Choose…"], ...DATE_ORDERS]);
  const dateOrder = h("div.fields", { hidden: true }, option("date_order", order));
  const curl = h("div");

  async function send(row, options) {
    const hasText = amounts.some((name) => typeof row[name] === "string");
    const query = { ...options, decimal: hasText ? "." : null, date_order: valueOf(order) };
    const json = { rows: [row] };
    fill(curl, curlCall(address, query, json));
    try {
      // A case that is tried out is no traffic, and its typical values would look like drift.
      return await post(address, { query: { ...query, monitor: false }, json });
    } catch (error) {
      if (error.message.includes("`date_order`")) dateOrder.hidden = false;
      throw error;
    }
  }
  return { send, dateOrder, curl };
}
