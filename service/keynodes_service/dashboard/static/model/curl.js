// The curl call that matches a request.

import { withQuery } from "../core/addresses.js";
import { h } from "../core/dom.js";
import { currentKey } from "../core/key.js";

/** Inside single quotes a POSIX shell reads nothing but the closing quote. */
const quoted = (text) => `'${text.replaceAll("'", "'\\''")}'`;

// To curl's -F, a bare semicolon or comma ends the file's name.
const attached = ([field, file]) =>
  `-F ${quoted(`${field}=@"${file.name.replace(/["\\]/g, "\\$&")}"`)}`;

function command(address, query, body) {
  const url = new URL(withQuery(address, query), document.baseURI);
  return [
    `curl ${quoted(url.href)}`,
    // The key itself stays out of screenshots and of the shell's history.
    currentKey() && '-H "Authorization: Bearer $KEYNODES_KEY"',
    ...(body instanceof FormData
      ? [...body].map(attached)
      : [`-d ${quoted(JSON.stringify(body))}`]),
  ]
    .filter(Boolean)
    .join(" \\\n  ");
}

addEventListener("keychange", () => {
  for (const code of document.querySelectorAll(".curl pre")) code.write();
});

/** `body` is JSON, or a form of files. */
export function curlCall(address, query, body) {
  const code = h("pre", { tabIndex: 0 });
  code.write = () => (code.textContent = command(address, query, body));
  code.write();
  async function onclick() {
    getSelection().selectAllChildren(code);
    try {
      await navigator.clipboard.writeText(code.textContent);
      copy.textContent = "Copied";
    } catch {
      // A page served over plain HTTP from another machine has no clipboard.
      copy.textContent = "Selected: now copy it";
    }
  }
  const copy = h("button.link", { type: "button", onclick }, "Copy");
  return h("div.curl", h("div.spread", h("h3", "The same call with curl"), copy), code);
}
