// How a question is paid for, and what the service says it would cost.

import { h } from "../dom.js";
import { MECHANISMS, epsilon, number, percent, when } from "../format.js";
import { amount, field, select } from "../forms.js";
import { badge, facts } from "../parts.js";

export function priceFields(me, dataset, sessions) {
  const direct = dataset.mechanisms.filter((name) => name !== "pmw").map((name) => [name, MECHANISMS[name]]);
  const usable = sessions.filter(({ status, shared, owner }) => status !== "closed" && (shared || owner === me.name));
  const prepaid = usable.map(({ id, owner, created_at: opened }) => [id, `Session of ${owner}, ${when(opened)}`]);
  const source = select("source", [...direct, ...prepaid]);
  const unit = select("unit", [
    ["epsilon", "Epsilon"],
    ["accuracy", "Accuracy"],
  ]);
  const size = amount("size", { value: 0.25, required: true });
  const inSession = () => !(source.value in MECHANISMS);
  const update = () => (unit.disabled = size.disabled = inSession());
  source.addEventListener("change", update);
  update();
  return {
    node: h("div.row", field("Mechanism", source), field("Pay by", unit), field("Amount", size)),
    read: () =>
      inSession()
        ? { mechanism: "pmw", session: source.value }
        : { mechanism: source.value, [unit.value]: size.valueAsNumber },
  };
}

export function quoteFacts({ cost, mechanism, result }) {
  return facts([
    ["Quote", mechanism === "pmw" ? "Prepaid" : epsilon(cost)],
    ["Of the cap", percent(cost.share)],
    ["Expected error", result.expected_error === null ? "Depends on the rows" : `± ${number(result.expected_error)}`],
    ["Your budget", result.affordable ? badge("Can pay", "good") : badge("Cannot pay", "bad")],
  ]);
}
