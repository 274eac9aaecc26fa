// Analysts and their keys.

import { call, get, route } from "../api.js";
import { h } from "../dom.js";
import { when } from "../format.js";
import { NAME, button, confirm, field, form, inform, input, submit } from "../forms.js";
import { refresh } from "../navigation.js";
import { badge, card, empty, pageHead, table } from "../parts.js";

function showKey({ name, key }) {
  const shown = input("key", { value: key, readonly: true, class: "code", onfocus: () => shown.select() });
  inform(
    `Key for ${name}`,
    field("Key", shown, "Copy it now. The service keeps only a hash, and cannot show it again."),
  );
  refresh();
}

export function addAnalystForm() {
  const add = async (data) => showKey(await call("POST", route("analysts"), { json: { name: data.get("name") } }));
  return form(add, h("div.row", field("New analyst's name", input("name", NAME)), submit("Add analyst")));
}

function keyButtons({ name, revoked }) {
  const renew = () => call("POST", route("analysts", name, "key")).then(showKey);
  const revoke = () => call("DELETE", route("analysts", name)).then(refresh);
  const words = h("p", "Their present key stops working at once. Their grants, spend and history stay.");
  return h(
    "div.actions",
    button("New key", () => confirm(`Give ${name} a new key?`, words, "Make a new key", renew)),
    !revoked &&
      button("Revoke key", () => confirm(`Revoke the key of ${name}?`, words, "Revoke", revoke), { class: "danger" }),
  );
}

export async function analystsView() {
  const analysts = await get(route("analysts"));
  const columns = [
    ["Name", ({ name }) => h("b", name)],
    ["Added", (analyst) => when(analyst.created_at)],
    ["Key", ({ revoked }) => (revoked ? badge("Revoked", "bad") : badge("Active", "good"))],
    ["Actions", keyButtons, "number"],
  ];
  return [
    pageHead("Analysts", "An analyst sees a dataset only after a grant, which you give on its Access tab."),
    card({ title: "Add an analyst" }, addAnalystForm()),
    card({ title: "Keys" }, analysts.length ? table("Analysts", columns, analysts) : empty("No analyst yet.")),
  ];
}
