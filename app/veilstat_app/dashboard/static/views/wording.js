// Descriptions that several views share.

import { get, route } from "../api.js";
import { fill, h } from "../dom.js";
import { count, sentence, whole } from "../format.js";
import { badge } from "../parts.js";

const PROTECTION = {
  strong: ["Strong protection", "good"],
  moderate: ["Moderate protection", "good"],
  weak: ["Weak protection", "warn"],
  little: ["Protects little", "bad"],
};
const STATUS = { done: "good", open: "good", running: "warn", exhausted: "warn", failed: "bad" };

export const protectionBadge = ({ protection }) => badge(...PROTECTION[protection]);
export const statusBadge = ({ status }) => badge(sentence(status), STATUS[status]);

/** Says what a budget means, and follows its inputs as they change. */
export function liveMeaning(epsilonInput, deltaInput) {
  const node = h("div.notice.plain", { "aria-live": "polite" });
  const asked = () => ({ epsilon: epsilonInput.value, delta: deltaInput.value });
  const update = async () => {
    const query = asked();
    const meaning = query.epsilon > 0 && (await get(route("meaning"), query).catch(() => null));
    if (JSON.stringify(query) === JSON.stringify(asked()))
      fill(node, meaning && [protectionBadge(meaning), " ", meaning.words]);
  };
  for (const control of [epsilonInput, deltaInput]) control.addEventListener("input", update);
  update();
  return node;
}

export function outline({ people, public_rows: exact, columns, privacy_unit: unit }) {
  const size = people === null ? "No data yet" : `${exact === null ? "About " : ""}${whole(people)} people`;
  const parts = [
    size,
    count(Object.keys(columns).length, "column"),
    unit && `up to ${count(unit.max_rows, "row")} each`,
  ];
  return parts.filter(Boolean).join(" · ");
}

/** The values that a declared column may hold. */
export function range({ type, min, max, values, unit, nullable }) {
  const held = type === "bool" ? "true, false" : (values?.join(", ") ?? `${min} to ${max}${unit ? ` ${unit}` : ""}`);
  return nullable ? `${held}, or empty` : held;
}
