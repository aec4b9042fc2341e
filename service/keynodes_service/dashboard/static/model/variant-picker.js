// The menu of a model's variants. The address follows it.

import { links, withQuery } from "../core/addresses.js";
import { fill, h } from "../core/dom.js";
import { counted, listed, number, shortened } from "../core/format.js";
import { warnings } from "../widgets/feedback.js";
import { field, select } from "../widgets/fields.js";

const label = ({ name, inputs, error }) =>
  `${name}: ${counted(inputs.length, "input")}, error ${number(error)}`;

/**
 * It starts on the variant `asked`, or else on the key nodes; its `notice` says if there is no
 * such variant. `follow(use)` calls `use(variant)` now and after each `pick(name)`.
 */
export function variantPicker(model, asked) {
  const variants = new Map(model.variants.map((variant) => [variant.name, variant]));
  const first = [asked, "key", "full"].find((name) => variants.has(name));
  const menu = select(
    model.variants.map((variant) => [variant.name, label(variant)]),
    { value: first, onchange: () => pick(menu.value) },
  );
  const unknown = `This model has no variant ${asked}, so the page shows ${first}.`;
  const notice = h("div.outcome", asked && asked !== first && warnings([unknown]));
  const [needs, followers] = [h("p.muted"), []];
  const chosen = () => variants.get(menu.value);

  function follow(use) {
    followers.push(use);
    use(chosen());
  }

  function pick(variant) {
    menu.value = variant;
    fill(notice);
    history.replaceState(null, "", withQuery(links.model(model), { variant }));
    for (const use of followers) use(chosen());
  }

  follow(({ inputs }) => {
    const names = [...inputs, ...(model.exposure ? [model.exposure.name] : [])];
    const shown = names.map((name) => shortened(name, 24));
    needs.textContent = `Needs ${listed(shown, 8)}`;
  });
  const element = h("div.picker", field("Variant", menu, null, "inline"), needs);
  return Object.assign(element, { notice, chosen, follow, pick });
}
