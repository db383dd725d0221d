// Times and countdowns, by the sidecar's clock.

import { h } from "./dom.js";

const SOON_SECONDS = 60;
let skew = 0;

export function setClock(now) {
  skew = Date.parse(now) - Date.now();
}

export function duration(seconds) {
  const two = (large, unit, small, rest) => `${Math.floor(large)}${unit} ${Math.floor(small)}${rest}`;
  if (seconds < 60) return `${seconds < 10 ? Number(seconds.toFixed(1)) : Math.floor(seconds)}s`;
  if (seconds < 3600) return two(seconds / 60, "m", seconds % 60, "s");
  if (seconds < 86400) return two(seconds / 3600, "h", (seconds / 60) % 60, "m");
  return two(seconds / 86400, "d", (seconds / 3600) % 24, "h");
}

const CLOCK = { hour: "2-digit", minute: "2-digit", second: "2-digit", hourCycle: "h23" };
const TODAY = new Intl.DateTimeFormat(undefined, CLOCK);
const OTHER_DAY = new Intl.DateTimeFormat(undefined, { ...CLOCK, month: "short", day: "numeric" });

export function timeText(time) {
  const date = new Date(time);
  return (date.toDateString() === new Date().toDateString() ? TODAY : OTHER_DAY).format(date);
}

export const moment = (time) => h("time", { datetime: time, title: time }, timeText(time));

function tick(element) {
  const left = Math.ceil((element.dataset.deadline - Date.now() - skew) / 1000);
  const text = left > 0 ? `${duration(left)} ${element.dataset.label}` : "time is up";
  if (element.textContent !== text) element.textContent = text;
  element.classList.toggle("soon", left < SOON_SECONDS);
  return element;
}

export const countdown = (deadline, label = "left") =>
  tick(h("span.countdown", { "data-deadline": Date.parse(deadline), "data-label": label }));

setInterval(() => document.querySelectorAll(".countdown").forEach(tick), 1000);
