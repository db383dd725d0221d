// A call, whole: what it would do, what to beware of, and its arguments.

import { isOpen } from "./approvals.js";
import { chip, effectList, h, levelChip, lines, note, section } from "./dom.js";
import { diffListing, textListing } from "./listing.js";
import { href } from "./route.js";
import { lookalikeWarning } from "./scope.js";
import { number } from "./text.js";
import { moment } from "./time.js";

const link = (approval, text) => h("a", { href: href({ approval }) }, text);
const warn = (tone, title, ...rest) => note(tone, h("strong", title), " ", rest);

function title(card) {
  const reason = card.reason_declared
    ? ["The agent declares that this action ", h("q", card.reason)]
    : ["This action ", h("span", card.reason), /[.!?]$/.test(card.reason) || "."];
  return h(
    "div.title",
    h("div", h("h1", card.tool), levelChip(card.level)),
    card.reason && h("p.reason", reason),
    h(
      "p.asker",
      "Requested by ",
      h("strong", card.requester),
      " ",
      card.requester_verified ? chip("verified", "good") : h("span", "(not verified)"),
    ),
  );
}

function frozen({ note, end }) {
  const until = end ? ["It ends at ", moment(end), "."] : "It lasts until an admin thaws it.";
  return warn("bad", "A freeze stops this call, whatever you answer.", until, " Its note: ", h("q", note));
}

function rejectedEarlier({ subject, time, message }) {
  const text = h("p", h("strong", "This same call was rejected"), ` by ${subject} at `, moment(time), ".");
  return h("div.note.wait", text, message && lines(message));
}

function repeated(card) {
  const earlier = link(card.already_ran, "See how it ended");
  if (card.status !== "waiting" || card.proposal) return warn("info", "This repeats an earlier call.", earlier);
  return warn("wait", "This already ran.", "Approving runs the same call again. ", earlier);
}

function abridged(card) {
  if (isOpen(card)) return warn("wait", "Not shown whole.", "Part of it is out of reach just now.");
  return warn("info", "Not shown whole.", "Now that it has closed, part of it is redacted or left out.");
}

/** Unlike the rest of a call, these depend on how it stands. */
export const warnings = (card) => [
  card.freeze && frozen(card.freeze),
  card.already_ran && repeated(card),
  card.earlier_rejection && rejectedEarlier(card.earlier_rejection),
  ...card.mark_notes.map((text) => warn("wait", "Why it asks.", text)),
  card.changed_from && warn("info", "A person changed this call.", link(card.changed_from, "See what the agent asked")),
  card.changed_to && warn("info", "Another call took its place.", link(card.changed_to, "See the changed call")),
  card.has_lookalike && lookalikeWarning(),
  card.proposal && warn("info", "This is a proposal.", "Answers are recorded, and nothing runs."),
  card.abridged && abridged(card),
  card.holds_secret && !card.abridged && warn("info", "This call holds a secret.", "Mind who can see."),
];

function change(diff) {
  const total = (kind) => number(diff.filter((line) => line.kind === kind).length);
  return section("Before and after", `${total("removed")} removed, ${total("added")} added`, diffListing(diff));
}

export const modelsWords = (text) =>
  text && section("The model’s own words", "Not checked", h("blockquote", lines(text)));

export const callView = (card, warned) => [
  title(card),
  effectList(card.effects),
  warned,
  card.diff.length > 0 && change(card.diff),
  card.arguments && section("Arguments", null, textListing("Arguments", card.arguments)),
  card.labels.length > 0 && section("Labels", null, textListing("Labels", card.labels.join("\n"))),
  modelsWords(card.justification),
];
