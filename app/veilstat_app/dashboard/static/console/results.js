// A result, drawn with its error bars and listed as a table.

import { download, route } from "../api.js";
import { intervalChart } from "../charts/intervals.js";
import { h } from "../dom.js";
import { count, epsilon, number, sentence, whole } from "../format.js";
import { button } from "../forms.js";
import { badge, card, empty, facts, notice, table } from "../parts.js";

const MOST_DRAWN = 60;
const MOST_LISTED = 500;

const isEstimate = (cell) => cell !== null && typeof cell === "object";
const label = (value) => (value === null ? "NULL" : String(value));
const text = (value) => (typeof value === "number" ? number(value) : label(value));

function estimate({ value, low, high }) {
  return [h("b", text(value)), low !== high && h("span.interval", ` (${text(low)} to ${text(high)})`)];
}

/** Rows in which a cell is a group's label, or an estimate with its interval. */
function rowsView(rows, { zero = false } = {}) {
  if (!rows.length) return empty("No rows.");
  const names = Object.keys(rows[0]);
  const [estimates, keys] = [true, false].map((wanted) => names.filter((name) => isEstimate(rows[0][name]) === wanted));
  const drawn = (name) => {
    const points = rows
      .slice(0, MOST_DRAWN)
      .map((row) => ({ ...row[name], label: keys.map((key) => label(row[key])).join(", ") }));
    // Bars suit sizes that differ a lot. Values that lie close together are easier to compare without the zero.
    const values = points.map(({ value }) => value);
    const bars = !zero && Math.min(...values) >= 0 && Math.min(...values) < Math.max(...values) / 2;
    return h("div", h("h3", name), intervalChart(name, points, { bars, zero: zero || bars }));
  };
  const column = (name) =>
    keys.includes(name) ? [name, (row) => label(row[name])] : [name, (row) => estimate(row[name]), "number"];
  return [
    h("div.halves", estimates.filter((name) => typeof rows[0][name].value === "number").map(drawn)),
    table("Result", names.map(column), rows.slice(0, MOST_LISTED)),
    rows.length > MOST_DRAWN &&
      h("small", `Of ${count(rows.length, "row")}, up to ${MOST_DRAWN} are drawn and ${MOST_LISTED} listed.`),
  ];
}

function modelView({ intercept, coefficients, intervals }) {
  const scores = isEstimate(intercept) ? Object.keys(intercept) : [undefined];
  return scores.map((score) => {
    const pick = (part) => (score === undefined ? part : part?.[score]);
    const heading = score === undefined ? "Coefficient" : `Coefficient for ${score}`;
    const ends = pick(intervals?.coefficients);
    const rows = Object.entries(pick(coefficients)).map(([term, value]) => ({
      Term: term,
      [heading]: { value, ...ends?.[term] },
    }));
    const constant = facts([["Intercept", estimate({ value: pick(intercept), ...pick(intervals?.intercept) })]]);
    return [rows.length > 0 && rowsView(rows, { zero: true }), constant];
  });
}

/** A bound in any l_q norm also bounds each entry. One in the norm of a body does not. */
function meansView({ mean, error_bound: bound }, { columns, body }) {
  const cell = (value) => (bound === null || body ? { value } : { value, low: value - bound, high: value + bound });
  return rowsView(mean.map((value, index) => ({ Column: columns[index], Mean: cell(value) })));
}

export function resultView({ kind, result, request }) {
  if (kind === "histogram")
    return rowsView(result.rows.map(({ cell, share }) => ({ ...cell, "Share of people": share })));
  if (result.results) return result.results.map(({ rows }) => rowsView(rows));
  if (Array.isArray(result.rows)) return rowsView(result.rows);
  if (result.mean) return meansView(result, request);
  if (!result.coefficients) return h("pre", JSON.stringify(result, null, 2));
  const about = facts([
    ["Method", sentence(result.method)],
    ["Rows fitted", result.rows && `About ${whole(result.rows)}`],
    ["Mean loss", result.score && number(result.score.value)],
    ["Error rate", typeof result.error_rate === "number" && number(result.error_rate)],
  ]);
  return [result.warning && notice("warn", result.warning), about, modelView(result)];
}

export function resultCard(release) {
  const { id, status, result, cost } = release;
  const price = release.replayed
    ? "A stored answer, free"
    : release.mechanism === "pmw" && cost.share === 0
      ? "Prepaid"
      : `Cost ${epsilon(cost)}`;
  const actions = [
    status === "dummy" ? badge("Made-up rows, free", "warn") : badge(price),
    result.verified !== undefined && (result.verified ? badge("Verified", "good") : badge("Not verified", "warn")),
    id && result.estimates && button("Download CSV", () => download(route("releases", id, "csv"), `${id}.csv`)),
  ];
  return card({ title: "Result", note: "Error bars and brackets are 95% intervals.", actions }, resultView(release));
}
