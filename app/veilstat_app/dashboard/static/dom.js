// Making elements. A string only ever becomes a text node or an attribute's value, never markup.

const present = (child) => child !== null && child !== undefined && child !== false;

/** Replace a node's children. Lists are flattened, and null, undefined and false are left out. */
export function fill(node, ...children) {
  node.replaceChildren(...children.flat(Infinity).filter(present));
  return node;
}

function build(node, classes, [first, ...rest]) {
  const attributes = first?.constructor === Object ? first : null;
  for (const [name, value] of Object.entries(attributes ?? {})) {
    if (name.startsWith("on")) node.addEventListener(name.slice(2), value);
    else if (name === "style") Object.assign(node.style, value);
    else if (present(value)) node.setAttribute(name, value === true ? "" : value);
  }
  node.classList.add(...classes);
  return fill(node, attributes ? rest : [first, rest]);
}

/** `h("a.button", { href }, "Open")`. The attributes are optional. */
export function h(selector, ...content) {
  const [tag, ...classes] = selector.split(".");
  return build(document.createElement(tag), classes, content);
}

export function svg(selector, ...content) {
  const [tag, ...classes] = selector.split(".");
  return build(document.createElementNS("http://www.w3.org/2000/svg", tag), classes, content);
}
