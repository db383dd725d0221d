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

function formatter(parts) {
  const format = new Intl.DateTimeFormat(undefined, parts);
  // Some languages use special spaces and direction marks here, which the page would spell out as hidden characters.
  const plain = (text) => text.replace(/\p{Z}/gu, " ").replace(/\p{Cf}/gu, "");
  return (time) => plain(format.format(new Date(time)));
}

const CLOCK = { hour: "2-digit", minute: "2-digit", second: "2-digit", hourCycle: "h23" };
const ZONE = { timeZoneName: "short" };
const DAY = { month: "short", day: "numeric" };
const clockOnly = formatter(CLOCK);
const today = formatter({ ...CLOCK, ...ZONE });
const thisYear = formatter({ ...CLOCK, ...ZONE, ...DAY });
const otherYear = formatter({ ...CLOCK, ...ZONE, ...DAY, year: "numeric" });
const wholeDay = formatter({ dateStyle: "full" });
const ZONE_ONLY = new Intl.DateTimeFormat(undefined, ZONE);

/** In the reader's zone, which it names. */
export function timeText(time) {
  const [date, now] = [new Date(time), new Date()];
  if (date.toDateString() === now.toDateString()) return today(date);
  return date.getFullYear() === now.getFullYear() ? thisYear(date) : otherYear(date);
}

/** A heading for the times of one day, which then need neither date nor zone. */
export function dayText(time) {
  const zone = ZONE_ONLY.formatToParts(new Date(time)).find((part) => part.type === "timeZoneName");
  return `${wholeDay(time)} · ${zone.value}`;
}

export const timeOfDay = (time) => h("time", { datetime: time, title: time }, clockOnly(time));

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
