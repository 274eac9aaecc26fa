// Forms, buttons and dialogs. Each shows the service's refusal in place, and ignores a second press while it works.

import { fill, h } from "./dom.js";

export const NAME = {
  required: true,
  maxlength: 64,
  pattern: "[A-Za-z0-9][A-Za-z0-9_.@\\-]*",
  title: "Letters, digits and _ . @ -",
};

export const field = (label, control, hint) => h("label.field", h("span", label), control, hint && h("small", hint));
export const input = (name, attributes) => h("input", { name, autocomplete: "off", ...attributes });
export const amount = (name, attributes) => input(name, { type: "number", step: "any", min: 0, ...attributes });
export const submit = (label) => h("button.primary", { type: "submit" }, label);

/** Options are values, or `[value, label]`. */
export function select(name, options, attributes = {}) {
  const option = (value, label = value) => h("option", { value, selected: value === attributes.value }, label);
  return h(
    "select",
    { name, ...attributes },
    options.map((entry) => option(...[entry].flat())),
  );
}

export function checks(legend, name, values, chosen = []) {
  const box = (value) => h("label", input(name, { type: "checkbox", value, checked: chosen.includes(value) }), value);
  return h("fieldset.checks", h("legend", legend), h("div", values.map(box)));
}

/** One choice from a few `[value, label]`, the first being the default. */
export function segments(label, options, onChoice) {
  const radio = (value, checked) => input(label, { type: "radio", checked, onchange: () => onChoice(value) });
  const choices = options.map(([value, text], index) => h("label", radio(value, index === 0), text));
  return h("div.segments", { role: "radiogroup", "aria-label": label }, choices);
}

async function attempt(node, work, onError) {
  if (node.ariaBusy === "true") return;
  node.ariaBusy = "true";
  try {
    await work();
  } catch (error) {
    onError(error.message);
  } finally {
    node.ariaBusy = "false";
  }
}

/** `onSubmit` gets the form's data, with the pressed button's name and value. */
export function form(onSubmit, ...content) {
  const refusal = h("div.notice.bad", { role: "alert" });
  const node = h("form", content, refusal);
  node.addEventListener("submit", (event) => {
    event.preventDefault();
    fill(refusal);
    const show = (text) => fill(refusal, text).scrollIntoView({ block: "nearest" });
    attempt(node, () => onSubmit(new FormData(node, event.submitter)), show);
  });
  return node;
}

export function button(label, onPress, attributes) {
  const onclick = () => attempt(node, onPress, (text) => inform("That did not work", h("p", text)));
  const node = h("button", { type: "button", onclick, ...attributes }, label);
  return node;
}

function open(title, content) {
  const node = h("dialog", { "aria-label": title, onclose: () => node.remove() }, h("h2", title));
  node.append(content(() => node.close()));
  document.body.append(node);
  node.showModal();
}

export function inform(title, ...content) {
  open(title, (close) => h("div.stack", content, h("div.actions", button("Close", close))));
}

/** Ask before an act that cannot be undone. `act` gets the data of any fields in `content`. */
export function confirm(title, content, label, act) {
  open(title, (close) => {
    const proceed = (data) => act(data).then(close);
    return form(proceed, content, h("div.actions", button("Cancel", close), submit(label)));
  });
}
