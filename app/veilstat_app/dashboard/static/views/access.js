// The steward's limits on one dataset: grants and the cap.

import { call, get, route } from "../api.js";
import { h } from "../dom.js";
import { epsilon, epsilonLeft, percent } from "../format.js";
import { amount, button, confirm, field, form, select, submit } from "../forms.js";
import { refresh } from "../navigation.js";
import { badge, card, empty, meter, table } from "../parts.js";
import { addAnalystForm } from "./analysts.js";
import { liveMeaning } from "./wording.js";

function grantTable(at, grants) {
  if (!grants.length) return empty("Nobody has a grant yet.");
  const revoke = (name) => call("DELETE", at("grants", name)).then(refresh);
  const words = h("p", "They lose sight of this dataset. What they spent still counts against any later grant.");
  const action = ({ name }) =>
    button("Revoke", () => confirm(`Revoke the grant of ${name}?`, words, "Revoke grant", () => revoke(name)), {
      class: "danger",
    });
  const live = (cell) => (grant) => !grant.revoked && cell(grant);
  const columns = [
    ["Analyst", ({ name }) => h("b", name)],
    [
      "Used",
      live(({ name, spent, total }) =>
        meter(spent.share / (total.share || 1), `Share of ${name}'s grant that is spent`),
      ),
      "wide",
    ],
    ["Spent", ({ spent }) => epsilon(spent), "number"],
    ["Left", live(({ remaining }) => epsilonLeft(remaining)), "number"],
    ["Grant", live(({ total }) => `${epsilon(total)} · ${percent(total.share)}`), "number"],
    ["Actions", (grant) => (grant.revoked ? badge("Revoked") : action(grant)), "number"],
  ];
  return table("Grants", columns, grants);
}

function grantForm(at, analysts) {
  const grant = async (data) => {
    const size = Number(data.get("amount"));
    const json = data.get("unit") === "share" ? { share: Number((size / 100).toPrecision(12)) } : { epsilon: size };
    await call("PUT", at("grants", data.get("analyst")), { json });
    refresh();
  };
  const fields = [
    field(
      "Analyst",
      select(
        "analyst",
        analysts.map(({ name }) => name),
      ),
    ),
    field("Limit", amount("amount", { value: 25, required: true })),
    field(
      "As",
      select("unit", [
        ["share", "% of the cap"],
        ["epsilon", "epsilon"],
      ]),
    ),
  ];
  return form(grant, h("div.row", fields, submit("Set grant")));
}

function capForm(at, { total, delta }) {
  const cap = amount("epsilon", { value: total.epsilon, required: true });
  const change = () => call("PUT", at("budget"), { json: { epsilon: cap.valueAsNumber } }).then(refresh);
  const words = h("p", "The change is recorded, and the promise to the people in the table is then the new cap.");
  return form(
    () => confirm(`Set the cap to ε ${cap.value}?`, words, "Set the cap", change),
    h("div.row", field("Epsilon", cap), submit("Change cap")),
    liveMeaning(cap, amount("delta", { value: delta })),
  );
}

export async function accessView({ at }) {
  const [budget, analysts] = await Promise.all([get(at("budget")), get(route("analysts"))]);
  const note = "A grant is an analyst's whole limit. Grants may add up to more than the cap, which holds all the same.";
  return [
    card({ title: "Grants", note }, grantTable(at, budget.analysts), analysts.length > 0 && grantForm(at, analysts)),
    h("div.halves", card({ title: "Add an analyst" }, addAnalystForm()), card({ title: "Cap" }, capForm(at, budget))),
  ];
}
