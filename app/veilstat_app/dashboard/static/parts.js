// The pieces that views are laid out with.

import { h } from "./dom.js";

export function pageHead(title, lead, ...actions) {
  return h("header.page-head", h("div", h("h1", { tabindex: -1 }, title), lead && h("p.muted", lead)), actions);
}

export function card({ title, note, actions }, ...content) {
  const heading = h("div", h("h2", title), note && h("p.muted", note));
  return h("section.card", h("header", heading, actions && h("div.actions", actions)), content);
}

/** `tone` is good, warn, bad or plain. */
export const badge = (text, tone = "plain") => h(`span.badge.${tone}`, text);
export const notice = (tone, ...content) => h(`div.notice.${tone}`, content);
export const empty = (...content) => h("p.empty", content);

export const stat = (label, value, note) =>
  h("div.stat", h("span.muted", label), h("strong", value), h("span.muted", note));

export function meter(share, label) {
  const attributes = { role: "meter", "aria-label": label, "aria-valuenow": Math.min(100, 100 * share).toFixed(1) };
  return h("div.meter", attributes, h(share >= 0.9 ? "div.full" : "div", { style: { width: `${100 * share}%` } }));
}

/** Each column is `[heading, row => cell, class]`. A wide table scrolls, by keyboard too. */
export function table(label, columns, rows) {
  const head = columns.map(([heading, , style]) => h("th", { scope: "col", class: style }, heading));
  const line = (row) =>
    h(
      "tr",
      columns.map(([, cell, style]) => h("td", { class: style }, cell(row))),
    );
  const grid = h("table", h("thead", h("tr", head)), h("tbody", rows.map(line)));
  return h("div.scroll", { tabindex: 0, role: "region", "aria-label": label }, grid);
}

/** Pairs of a name and a value. Pairs without a value are left out. */
export function facts(pairs) {
  const given = pairs.filter(([, value]) => value !== null && value !== undefined && value !== false);
  return h(
    "dl.facts",
    given.map(([name, value]) => h("div", h("dt", name), h("dd", value))),
  );
}
