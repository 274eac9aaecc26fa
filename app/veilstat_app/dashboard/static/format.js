// Numbers, times and names, as people read them.

const formatter = (options) => new Intl.NumberFormat("en", options).format;
const moment = new Intl.DateTimeFormat("en-GB", { dateStyle: "medium", timeStyle: "short" });

export const whole = formatter({ maximumFractionDigits: 0 });
export const percent = formatter({ style: "percent", maximumSignificantDigits: 3 });
export const compact = formatter({ notation: "compact", maximumSignificantDigits: 5 });
const significant = formatter({
  maximumSignificantDigits: 4,
  maximumFractionDigits: 0,
  roundingPriority: "morePrecision",
});
const roundedUp = formatter({ maximumSignificantDigits: 3, roundingMode: "ceil" });
const roundedDown = formatter({ maximumSignificantDigits: 3, roundingMode: "floor" });

export function number(value) {
  const size = Math.abs(value);
  return size !== 0 && (size < 1e-4 || size >= 1e12) ? value.toExponential(2) : significant(value);
}

/** A spend is never understated, and what is left is never overstated. */
export const epsilon = (spend) => `ε ${roundedUp(spend.epsilon)}`;
export const epsilonLeft = (spend) => `ε ${roundedDown(spend.epsilon)}`;

export const when = (time) => moment.format(new Date(time));
export const count = (amount, noun) => `${whole(amount)} ${noun}${amount === 1 ? "" : "s"}`;
export const sentence = (name) => name[0].toUpperCase() + name.slice(1).replaceAll("_", " ");

export const MECHANISMS = { central: "Central", local: "Local", pmw: "Sessions (PMW)" };

/** One line that says what a release asked for. */
export function subject({ kind, request }) {
  if (request.sql) return [request.sql].flat().join("; ");
  if (request.features) {
    const model = request.loss?.name ?? request.loss ?? "halfspace";
    return `${model}: ${request.target ?? ""} ~ ${request.features.map((feature) => [feature].flat().join(":")).join(" + ")}`;
  }
  const name = kind.replaceAll("_", " ");
  return Array.isArray(request.columns) ? `${name}: ${request.columns.join(", ")}` : name;
}
