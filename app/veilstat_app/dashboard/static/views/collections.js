// Collections, in which people report from their own devices: the list, and the steward's form for a new one.

import { call, get, route } from "../api.js";
import { columnEditor } from "../declare/columns.js";
import { h } from "../dom.js";
import { count, number, whole } from "../format.js";
import { NAME, amount, button, field, form, input, submit } from "../forms.js";
import { go, href } from "../navigation.js";
import { card, empty, facts, meter, pageHead } from "../parts.js";
import { statusBadge } from "./wording.js";

export const collectionOutline = ({ columns, epsilon }) =>
  `${count(Object.keys(columns).length, "column")} · ε ${number(epsilon)} for each person`;

export function collectionTile(collection) {
  const { name, tickets } = collection;
  return h(
    "a.card.tile",
    { href: href("collections", name) },
    h("header", h("div", h("h2", name), h("p.muted", collectionOutline(collection))), statusBadge(collection)),
    meter(tickets.reported / (tickets.issued || 1), "Share of tickets that have reported"),
    facts([
      ["Tickets", whole(tickets.issued)],
      ["Reported", whole(tickets.reported)],
      ["Unused", whole(tickets.unused)],
    ]),
  );
}

function newCollectionForm() {
  const editor = columnEditor({}, { fromFile: false });
  const column = input(null, { "aria-label": "New column's name", placeholder: "A column's name" });
  const add = () => {
    editor.add(column.value.trim(), { type: "category" });
    column.value = "";
  };
  const create = async (data) => {
    editor.requireRanges();
    const json = { name: data.get("name"), epsilon: Number(data.get("epsilon")), columns: editor.read() };
    await call("POST", route("collections"), { json });
    go("collections", json.name);
  };
  return form(
    create,
    h(
      "div.row",
      field("Name", input("name", NAME)),
      field("Epsilon for each person", amount("epsilon", { value: 2, required: true })),
    ),
    editor.node,
    h("div.pair", column, button("Add column", add)),
    h("div.actions", submit("Create collection")),
  );
}

export async function collectionsView(me) {
  const collections = await get(route("collections"));
  return [
    pageHead("Collections", "Each device adds its own noise, so the service never sees a raw value."),
    collections.length
      ? h("div.tiles", collections.map(collectionTile))
      : h("section.card", empty("No collection yet.")),
    me.steward && card({ title: "New collection" }, newCollectionForm()),
  ];
}
