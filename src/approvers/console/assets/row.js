// An approval as a row of a list.

import { needsReader, tone } from "./approvals.js";
import { chip, h } from "./dom.js";
import { countdown } from "./time.js";

export function statusChip(outline) {
  const word = (outline.missed && "missed") || (outline.changed_to && "changed") || outline.status;
  return chip(word, tone(outline));
}

function state(outline) {
  if (needsReader(outline)) return countdown(outline.deadline);
  return outline.status === "waiting" ? chip("for others") : statusChip(outline);
}

/** A row has room for two, so the gravest come first. */
function marks(outline) {
  const asks = needsReader(outline);
  const all = [
    outline.freeze && "frozen",
    outline.level === "destructive" && "destructive",
    outline.already_ran && (outline.status === "waiting" ? "already ran" : "repeat"),
    asks && outline.wants_stand_in && "stand-in wanted",
    asks && outline.reminders > 0 && "reminder",
  ];
  return all.filter(Boolean).slice(0, 2);
}

export const rowContent = (outline) => [
  h("span.line", h("strong", outline.tool), state(outline)),
  outline.effects_glimpse && h("span.would", outline.effects_glimpse),
  h("code", outline.glimpse),
  h(
    "span.line",
    h("span", outline.requester, outline.labels_glimpse && ` · ${outline.labels_glimpse}`),
    marks(outline).map((mark) => h("em", mark)),
  ),
];
