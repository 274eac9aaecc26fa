// Spend so far, over time, as stacked areas.

import { h, svg } from "../dom.js";
import { percent } from "../format.js";
import { chart, linear, ticks } from "./frame.js";

const COLOURS = 6;
const HEIGHT = 250;
const MARGIN = { left: 46, right: 8, top: 10, bottom: 26 };

/** The largest spenders, each with a running total at the end of every period. The rest are added up as one. */
function accumulate({ periods, step, now }, nameOf) {
  const totals = new Map();
  for (const period of periods) totals.set(nameOf(period), (totals.get(nameOf(period)) ?? 0) + period.share);
  const ranked = [...totals.keys()].sort((a, b) => totals.get(b) - totals.get(a));
  const names = ranked.length > COLOURS ? [...ranked.slice(0, COLOURS - 1), "All others"] : ranked;
  const start = periods[0].start;
  const end = Math.max(now, periods.at(-1).start + 1);
  const length = Math.ceil((end - start) / step);
  const times = Array.from({ length: length + 1 }, (_, index) => Math.min(start + index * step, end));
  const series = names.map((name) => ({ name, shares: times.map(() => 0) }));
  for (const period of periods) {
    const place = Math.min(ranked.indexOf(nameOf(period)), COLOURS - 1);
    series[place].shares[(period.start - start) / step + 1] += period.share;
  }
  for (const { shares } of series) for (let index = 1; index <= length; index++) shares[index] += shares[index - 1];
  return { times, series };
}

function timeLabel(span) {
  const [clock, day] = [
    { hour: "2-digit", minute: "2-digit" },
    { day: "numeric", month: "short" },
  ];
  const styles = [
    [600, { ...clock, second: "2-digit" }],
    [86_400, clock],
    [6 * 86_400, { ...day, ...clock }],
    [3e7, day],
  ];
  const style = styles.find(([longest]) => span <= longest)?.[1] ?? { month: "short", year: "numeric" };
  return (seconds) => new Date(seconds * 1000).toLocaleString("en-GB", style);
}

export function spendChart(spending, nameOf) {
  const { times, series } = accumulate(spending, nameOf);
  const top = (layers, index) => series.slice(0, layers).reduce((sum, { shares }) => sum + shares[index], 0);
  const total = top(series.length, times.length - 1);
  const levels = ticks(0, total, 5);
  const span = times.at(-1) - times[0];
  const label = timeLabel(span);

  const picture = chart(`Spend over time, rising to ${percent(total)} of the cap`, HEIGHT, (width) => {
    const x = linear([times[0], times.at(-1)], [MARGIN.left, width - MARGIN.right]);
    const y = linear([0, levels.at(-1)], [HEIGHT - MARGIN.bottom, MARGIN.top]);
    const edge = (layers) => times.map((time, index) => `${x(time).toFixed(1)},${y(top(layers, index)).toFixed(1)}`);
    const gaps = Math.max(1, Math.min(times.length - 1, Math.floor(width / 150)));
    const marks = Array.from({ length: gaps + 1 }, (_, index) => times[0] + (span * index) / gaps);
    const anchor = (index) => (index === 0 ? "start" : index === gaps ? "end" : "middle");
    return [
      levels.map((level) => [
        svg("line.grid", { x1: MARGIN.left, x2: width - MARGIN.right, y1: y(level), y2: y(level) }),
        svg("text", { x: MARGIN.left - 8, y: y(level) + 4, "text-anchor": "end" }, percent(level)),
      ]),
      marks.map((time, index) => svg("text", { x: x(time), y: HEIGHT - 6, "text-anchor": anchor(index) }, label(time))),
      series.map(({ name, shares }, layer) => {
        const points = [...edge(layer + 1), ...edge(layer).reverse()].join(" ");
        return svg(`polygon.area.series-${layer}`, { points }, svg("title", `${name}: ${percent(shares.at(-1))}`));
      }),
    ];
  });
  const key = ({ name, shares }, layer) => h("li", h(`i.series-${layer}`), name, h("b", percent(shares.at(-1))));
  return [picture, h("ul.legend", series.map(key))];
}
