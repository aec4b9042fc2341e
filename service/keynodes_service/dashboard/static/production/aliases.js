// A model's aliases: where each points, how it got there, and the way back.

import { aliasRoute, links, path, referenceOf } from "../core/addresses.js";
import { get, getIfFound, post, remove } from "../core/api.js";
import { h } from "../core/dom.js";
import { moment } from "../core/format.js";
import { mayTrain } from "../core/session.js";
import { failure, outcome, warnings } from "../widgets/feedback.js";
import { card, disclosure } from "../widgets/layout.js";
import { table } from "../widgets/table.js";
import { promotionForm } from "./promotion.js";

// How the service ends a refusal that `force` overrides.
const FORCE = / Send "force": true[^.]*\.$/;
const ACTIONS = { moved: "Moved to", rolled_back: "Rolled back to", deleted: "Removed" };
const HISTORY_COLUMNS = [
  ["When", (move) => moment(move.created_at)],
  [
    "Change",
    (move) => [
      `${ACTIONS[move.action]} ${move.version ?? ""}`,
      move.key_name && ` by ${move.key_name}`,
      move.gate && h("small", ` ${move.gate.finding}`),
    ],
  ],
];

async function aliasEntry(model, alias, change) {
  const [address, version] = [aliasRoute(model, alias), model.aliases[alias]];
  const reference = `${model.name}@${alias}`;
  const [history, shadow] = await Promise.all([
    mayTrain() && get(`${address}/history`),
    getIfFound(`${address}/shadow`),
  ]);
  const button = (selector, words, work, question) =>
    mayTrain() &&
    h(selector, { onclick: () => (!question || confirm(question)) && change(work) }, words);
  async function rollBack(force) {
    // With `from_version`, a second press or another person's cannot go a step further back.
    const moved = await post(`${address}/rollback`, { json: { from_version: version, force } });
    return [`${reference} is version ${moved.version} again.`, moved.warnings];
  }
  const removing = (what, words) => () => remove(what).then(() => [words]);

  return h(
    "div.alias",
    { role: "group", ariaLabel: `Alias ${alias}` },
    h(
      "div.spread",
      h(
        "p",
        h("b", reference),
        " is ",
        h("a", { href: links.model({ ...model, version }) }, `version ${version}`),
      ),
      h(
        "p.row",
        history.rollback_version &&
          button("button", `Roll back to version ${history.rollback_version}`, rollBack),
        button(
          "button.link.danger",
          "Remove",
          removing(address, `${reference} is removed.`),
          `Remove ${reference}? Calls that name it will fail.`,
        ),
      ),
    ),
    shadow &&
      h(
        "p.notice",
        shadow.finding,
        " ",
        button(
          "button.link",
          "End the shadow",
          removing(`${address}/shadow`, "The shadow has ended."),
        ),
      ),
    history.items?.length > 0 &&
      disclosure(
        "History",
        table(`History of ${alias}`, HISTORY_COLUMNS, history.items, { pageSize: 5 }),
      ),
  );
}

/** `onLoad(model)` gets the model with its aliases as they now stand. */
export function aliasCard(first, onLoad) {
  const [list, result] = [outcome({ announce: false }), outcome()];

  const draw = (known) =>
    list.show(async () => {
      const model = known ?? (await get(path`v1/models/${referenceOf(first)}`));
      if (!known) onLoad(model);
      const names = Object.keys(model.aliases);
      return Promise.all([
        !names.length && h("p", "It has none yet."),
        ...names.map((alias) => aliasEntry(model, alias, change)),
        mayTrain() && promotionForm(model, change),
      ]);
    });

  function change(work, force = false) {
    if (result.ariaBusy === "true") return;
    result.show(async () => {
      try {
        const [words, doubts] = await work(force);
        await draw();
        return [h("p.notice", words), warnings(doubts)];
      } catch (error) {
        if (!FORCE.test(error.message)) throw error;
        const anyway = h("button", { onclick: () => change(work, true) }, "Move it anyway");
        return [failure({ message: error.message.replace(FORCE, "") }), h("p", anyway)];
      }
    });
  }

  draw(first);
  const about = "Give callers an alias, and they change version only when you move it.";
  return card("Aliases", about, list, result);
}
