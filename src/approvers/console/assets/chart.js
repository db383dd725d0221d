// Decisions over time. Each verdict has its own scale, since allowed reads would flatten the others.

import { h } from "./dom.js";
import { capital, number } from "./text.js";
import { duration, timeText } from "./time.js";

const SERIES = { allowed: "good", held: "wait", denied: "bad" };

function series(name, { start, bar_seconds: seconds, bars }) {
  const values = bars.map((bar) => bar[name]);
  const [total, peak] = [values.reduce((sum, value) => sum + value), Math.max(...values)];
  const bar = (value, index) => {
    const title = `${number(value)} from ${timeText(Date.parse(start) + index * seconds * 1000)}`;
    const element = h(value ? "span.some" : "span", { title });
    element.style.height = `${(100 * value) / (peak || 1)}%`;
    return element;
  };
  const scale = `peak ${number(peak)} in ${duration(seconds).replace(/ 0\w$/, "")}`;
  return h(
    `figure.series.panel.${SERIES[name]}`,
    h("figcaption", h("span", capital(name)), h("strong", number(total)), total > 0 && h("small", scale)),
    h("div.bars", { role: "img", "aria-label": `${number(total)} ${name}, ${scale}` }, values.map(bar)),
    h("div.axis", h("span", timeText(start)), h("span", "now")),
  );
}

export const chart = (counts) => Object.keys(SERIES).map((name) => series(name, counts));
