// Prepaid sessions, and what they saved.

import { call, download, get } from "../api.js";
import { h } from "../dom.js";
import { epsilon, percent, when, whole } from "../format.js";
import { amount, button, checks, confirm, field, form, input, submit } from "../forms.js";
import { refresh } from "../navigation.js";
import { card, empty, facts } from "../parts.js";
import { buyWatched } from "./jobs.js";
import { statusBadge } from "./wording.js";

function sessionCard({ me, dataset, at }, session) {
  const { id, cost, direct_cost: direct } = session;
  const saved = direct.share - cost.share;
  const rows = () => download(at("sessions", id, "rows"), `${dataset.name}-synthetic.csv`);
  const words = h("p", "It stops answering, and nothing is refunded.");
  const close = () =>
    confirm("Close this session?", words, "Close session", () => call("DELETE", at("sessions", id)).then(refresh));
  const actions = [
    statusBadge(session),
    session.status !== "closed" && [
      button("Synthetic rows", rows),
      (me.steward || me.name === session.owner) && button("Close", close, { class: "danger" }),
    ],
  ];
  return card(
    {
      title: `${session.shared ? "Shared by" : "Opened by"} ${session.owner}, ${when(session.created_at)}`,
      note: session.columns.join(", "),
      actions,
    },
    facts([
      ["Paid", `${epsilon(cost)} · ${percent(cost.share)} of the cap`],
      ["Answers", whole(session.answers)],
      ["Asked directly, they would cost", `${epsilon(direct)} · ${percent(direct.share)}`],
      ["Saved", saved > 0 ? `${percent(saved)} of the cap` : "Nothing yet"],
      ["Updates left", `${session.updates_left} of ${session.updates}`],
      ["Id", h("code", id)],
    ]),
  );
}

function openingForm({ me, dataset, at }) {
  const progress = h("div.stack");
  const open = async (data) => {
    const request = {
      columns: data.getAll("columns"),
      epsilon: Number(data.get("epsilon")),
      shared: data.has("shared"),
    };
    await buyWatched(at("sessions"), request, progress);
    refresh();
  };
  return form(
    open,
    checks("Columns that it answers about", "columns", Object.keys(dataset.columns)),
    me.steward && h("label", input("shared", { type: "checkbox" }), " For all analysts"),
    h("div.row", field("Price, as epsilon", amount("epsilon", { value: 1, required: true })), submit("Pay and open")),
    progress,
  );
}

export async function sessionsView(context) {
  const sessions = await get(context.at("sessions"));
  const note = "Pay once, then choose the session in the console and ask as much as you like.";
  return [
    sessions.length
      ? sessions.map((session) => sessionCard(context, session))
      : h("section.card", empty("No session yet.")),
    context.dataset.mechanisms.includes("pmw") && card({ title: "Open a session", note }, openingForm(context)),
  ];
}
