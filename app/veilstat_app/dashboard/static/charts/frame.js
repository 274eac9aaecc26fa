// What the charts share: scales, ticks, and drawing at the width that is there.

import { fill, h, svg } from "../dom.js";

export const linear =
  ([low, high], [from, to]) =>
  (value) =>
    from + ((value - low) / (high - low)) * (to - from);

/** About `wanted` round numbers, the first at or below `low` and the last at or above `high`. */
export function ticks(low, high, wanted) {
  const rough = (high - low || Math.abs(high) || 1) / wanted;
  const power = 10 ** Math.floor(Math.log10(rough));
  const step = power * [1, 2, 2.5, 5, 10].find((factor) => factor * power >= rough);
  const first = Math.floor(low / step);
  const length = Math.max(2, Math.ceil(high / step) - first + 1);
  return Array.from({ length }, (_, index) => Number(((first + index) * step).toPrecision(14)));
}

/** `draw(width)` gives the marks. It runs again when the width changes, so text keeps its size on a phone. */
export function chart(label, height, draw) {
  const picture = svg("svg", { role: "img", "aria-label": label, width: "100%", height });
  const frame = h("div.chart", picture);
  new ResizeObserver(([{ contentRect }]) => contentRect.width && fill(picture, draw(contentRect.width))).observe(frame);
  return frame;
}
