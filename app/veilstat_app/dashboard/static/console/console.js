// Where an analyst writes a question, sees its quote, runs it and reads the answer.

import { call, get } from "../api.js";
import { fill, h } from "../dom.js";
import { epsilonLeft, percent } from "../format.js";
import { form, submit } from "../forms.js";
import { card, empty, notice } from "../parts.js";
import { buyWatched } from "../views/jobs.js";
import { range } from "../views/wording.js";
import { priceFields, quoteFacts } from "./price.js";
import { DATASET_QUESTIONS, questionPicker } from "./questions.js";
import { resultCard } from "./results.js";

const QUOTE_AFTER_MS = 350;

function schemaCard({ columns, privacy_unit: unit, description }) {
  const entry = ([name, column]) =>
    h(
      "details",
      h("summary", h("code", name), h("small", column.type)),
      column.description && h("p", column.description),
      h("small", range(column)),
    );
  const people = unit && h("small", "Count people with ", h("code", `COUNT(DISTINCT ${unit.column})`));
  return card(
    { title: "Schema" },
    h("div.schema", Object.entries(columns).map(entry)),
    people,
    description && h("small", description),
  );
}

export async function consoleView({ me, dataset, at }) {
  if (dataset.people === null) return h("section.card", empty("There is no data yet. The steward must upload a file."));
  const question = questionPicker(DATASET_QUESTIONS, dataset);
  const price = priceFields(me, dataset, await get(at("sessions")));
  const [quote, answer] = [h("div.quote", { "aria-live": "polite" }), h("div.stack")];
  const [progress, left] = [h("div.stack"), h("span.muted")];
  const request = () => ({ ...question.read(new FormData(sheet)), ...price.read() });
  let timer;

  async function showQuote(turn) {
    const quoted = call("POST", at(question.kind), { json: { ...request(), quote: true } });
    const shown = await quoted.then(quoteFacts, (error) => notice("warn", error.message));
    if (turn === timer) fill(quote, shown).classList.remove("stale");
  }

  function requote() {
    clearTimeout(timer);
    quote.classList.add("stale");
    timer = setTimeout(() => showQuote(timer), QUOTE_AFTER_MS);
  }

  async function showLeft() {
    const budget = await get(at("budget"));
    const { remaining } = me.steward ? budget : budget.analysts[0];
    fill(left, `You have ${epsilonLeft(remaining)} left, ${percent(remaining.share)} of the cap`);
  }

  async function run(data) {
    fill(answer);
    const release = await buyWatched(at(question.kind), { ...request(), dummy: data.has("dummy") }, progress);
    fill(answer, resultCard(release)).querySelector("h2").scrollIntoView({ block: "nearest" });
    requote();
    await showLeft();
  }

  const trial = h("button", { name: "dummy" }, "Try on made-up rows");
  const sheet = form(run, question.fields, price.node, quote, h("div.actions", submit("Run"), trial, left), progress);
  const bench = card({ title: "Ask a question", actions: question.choice }, sheet);
  bench.addEventListener("input", requote);
  // Running spends, so Enter in a field does not do it. Ctrl+Enter does.
  sheet.addEventListener("keydown", (event) => {
    if (event.key !== "Enter") return;
    if (event.ctrlKey || event.metaKey) sheet.requestSubmit();
    if (event.ctrlKey || event.metaKey || event.target.matches("input, select")) event.preventDefault();
  });
  await Promise.all([showQuote(), showLeft()]);
  return h("div.workbench", h("div.stack", bench, answer), schemaCard(dataset));
}
