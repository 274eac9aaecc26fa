// One collection: its tickets, its questions and their answers, and the steward's controls.

import { call, get, route, saveFile } from "../api.js";
import { means, model, questionPicker, someColumns } from "../console/questions.js";
import { resultView } from "../console/results.js";
import { h } from "../dom.js";
import { subject, when, whole } from "../format.js";
import { amount, button, confirm, field, form, select, submit } from "../forms.js";
import { go, href, refresh } from "../navigation.js";
import { card, empty, meter, pageHead, stat, table } from "../parts.js";
import { collectionOutline } from "./collections.js";
import { statusBadge } from "./wording.js";

const QUESTIONS = {
  histograms: ["Histogram", ({ columns }) => someColumns(Object.keys(columns))],
  means: ["Means", means],
  minimizations: ["Model", model],
};

const people = (label) => field(label, amount("people", { step: 1, min: 1, value: 1000, required: true }));

function ticketsCard({ tickets }) {
  const stats = [
    stat("Tickets", whole(tickets.issued), "one for each person"),
    stat("Reported", whole(tickets.reported), "each once, for good"),
    stat("Unused", whole(tickets.unused), "left for questions"),
    stat("Working", whole(tickets.working), `and ${whole(tickets.lapsed)} lapsed`),
  ];
  return h(
    "section.card",
    h("div.stats", stats),
    meter(tickets.reported / (tickets.issued || 1), "Share of tickets that have reported"),
  );
}

function askCard(collection, at) {
  const question = questionPicker(QUESTIONS, collection);
  const ask = async (data) => {
    const { id } = await call("POST", at(question.kind), {
      json: { ...question.read(data), people: Number(data.get("people")) },
    });
    go("collections", collection.name, id);
  };
  const sheet = form(ask, question.fields, h("div.row", people("People to use"), submit("Ask")));
  return card(
    { title: "Ask a question", note: "A person answers one question only.", actions: question.choice },
    sheet,
  );
}

function questionsCard({ name, history }) {
  const columns = [
    ["When", (question) => when(question.created_at)],
    ["Who", ({ caller }) => caller],
    ["Question", (question) => h("a", { href: href("collections", name, question.id) }, subject(question)), "request"],
    ["Reports", (question) => `${whole(question.reports)} of ${whole(question.people)}`, "number"],
    ["Status", statusBadge],
  ];
  return card(
    { title: "Questions" },
    history.length ? table("Questions", columns, history) : empty("No question yet."),
  );
}

function answerCard(question, at) {
  const stop = () => call("POST", at("questions", question.id, "stop")).then(refresh);
  const actions = [
    statusBadge(question),
    question.status === "running" && [button("Refresh", refresh), button("Stop", stop, { class: "danger" })],
  ];
  const note = `${whole(question.reports)} of ${whole(question.people)} people have reported.`;
  return card(
    { title: subject(question), note, actions },
    question.result ? resultView(question) : empty("No result yet."),
  );
}

async function grantsCard(me, { analysts: grants }, at) {
  const revoke = ({ name, revoked }) =>
    !revoked && button("Revoke", () => call("DELETE", at("grants", name)).then(refresh), { class: "danger" });
  const columns = [
    ["Analyst", ({ name }) => h("b", name)],
    ["People used", ({ spent }) => whole(spent), "number"],
    ["Left", ({ remaining }) => whole(remaining), "number"],
    ...(me.steward ? [["Actions", revoke, "number"]] : []),
  ];
  const grant = (data) =>
    call("PUT", at("grants", data.get("analyst")), { json: { people: Number(data.get("people")) } }).then(refresh);
  const names = me.steward ? (await get(route("analysts"))).map(({ name }) => name) : [];
  return card(
    { title: "Grants" },
    grants.length ? table("Grants", columns, grants) : empty("Nobody has a grant yet."),
    names.length > 0 &&
      form(
        grant,
        h("div.row", field("Analyst", select("analyst", names)), people("Limit, in people"), submit("Set grant")),
      ),
  );
}

function stewardCard({ name }, at) {
  const issue = async (data) => {
    const { tickets } = await call("POST", at("tickets"), { json: { count: Number(data.get("people")) } });
    saveFile(new Blob([tickets.join("\n"), "\n"]), `${name}-tickets.txt`);
    refresh();
  };
  const end = () => call("POST", at("close")).then(refresh);
  const close = () =>
    confirm(`Close ${name}?`, h("p", "It takes no more reports, and cannot be opened again."), "Close collection", end);
  return card(
    {
      title: "Tickets",
      note: "They come as a file, only once. Give one to each person.",
      actions: button("Close collection", close, { class: "danger" }),
    },
    form(issue, h("div.row", people("Tickets to issue"), submit("Issue"))),
  );
}

export async function collectionView(me, name, id) {
  const at = (...steps) => route("collections", name, ...steps);
  const [collection, question] = await Promise.all([get(at("budget")), id && get(at("questions", id))]);
  const open = collection.status === "open";
  return [
    pageHead(name, collectionOutline(collection), statusBadge(collection)),
    ticketsCard(collection),
    question && answerCard(question, at),
    questionsCard(collection),
    open && askCard(collection, at),
    h("div.halves", await grantsCard(me, collection, at), me.steward && open && stewardCard(collection, at)),
  ];
}
