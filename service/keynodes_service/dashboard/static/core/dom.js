// Builds elements. A string always becomes text, so nothing from a file is ever read as HTML.

const nodes = (children) =>
  children.flat(Infinity).filter((child) => child != null && child !== false && child !== "");

/** `h("a.button", {href}, "Open")`. The properties are optional, and so is any child. */
export function h(selector, ...children) {
  const [tag, ...classes] = selector.split(".");
  const element = document.createElement(tag);
  element.classList.add(...classes);
  const properties = children[0]?.constructor === Object ? children.shift() : {};
  // Children first: a select's value means nothing until it has options.
  fill(element, children);
  return Object.assign(element, properties);
}

export function fill(element, ...children) {
  const fragment = document.createDocumentFragment();
  for (const node of nodes(children)) fragment.append(node);
  element.replaceChildren(fragment);
}
