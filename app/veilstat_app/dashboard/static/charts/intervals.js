// Estimates with their error bars, one to a line.

import { svg } from "../dom.js";
import { compact, number } from "../format.js";
import { chart, linear, ticks } from "./frame.js";

const LINE = 28;
const AXIS = 26;
const LETTER = 6.8;

const shorten = (text, letters) => (text.length > letters ? `${text.slice(0, letters - 1)}…` : text);
const tickLabel = (value) => (Math.abs(value) >= 1e4 && Math.abs(value) < 1e15 ? compact(value) : number(value));

/** Points are `{ label, value, low, high }`. With `bars`, each also gets a bar from zero. */
export function intervalChart(title, points, { bars = false, zero = bars } = {}) {
  const ends = points.flatMap(({ value, low = value, high = value }) => [low, high]).concat(zero ? [0] : []);
  const height = points.length * LINE + AXIS;
  return chart(`${title}, with error bars`, height, (width) => {
    const letters = Math.min(Math.max(...points.map(({ label }) => label.length)), Math.floor((0.4 * width) / LETTER));
    const left = letters * LETTER + 20;
    const marks = ticks(Math.min(...ends), Math.max(...ends), Math.max(3, (width - left) / 55));
    const x = linear([marks[0], marks.at(-1)], [left, width - 24]);
    const line = ({ label, value, low = value, high = value }, index) => {
      const y = (index + 0.5) * LINE;
      const bar = { x: Math.min(x(0), x(value)), width: Math.abs(x(value) - x(0)), y: y - 9, height: 18, rx: 2 };
      return svg(
        "g",
        svg("title", `${label}: ${number(value)} (${number(low)} to ${number(high)})`),
        svg("text.label", { x: left - 12, y: y + 4, "text-anchor": "end" }, shorten(label, letters)),
        bars && svg("rect.bar", bar),
        low < high && svg("path.whisker", { d: `M${x(low)} ${y - 5}v10m0 -5H${x(high)}m0 -5v10` }),
        svg("circle.estimate", { cx: x(value), cy: y, r: 3.5 }),
      );
    };
    return [
      marks.map((mark) => [
        svg(mark === 0 ? "line.zero" : "line.grid", { x1: x(mark), x2: x(mark), y1: 0, y2: height - AXIS }),
        svg("text", { x: x(mark), y: height - 8, "text-anchor": "middle" }, tickLabel(mark)),
      ]),
      points.map(line),
    ];
  });
}
