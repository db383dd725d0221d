// One approval, whole. A view is made for one id and never shows another.

import { Actions } from "./actions.js";
import { tone } from "./approvals.js";
import { chip, effectList, empty, facts, fill, h, levelChip, note, problem, section } from "./dom.js";
import { diffListing, textListing } from "./listing.js";
import { href } from "./route.js";
import { capital, number } from "./text.js";
import { countdown, moment } from "./time.js";

const NO_LONGER_SHOWN = "The arguments and the change are left out or redacted, so this cannot be approved here.";
const SPELT_OUT = "They only look like the usual ones. Each is spelt out as \\u and its code.";

function standing(card) {
  return h(
    `div.standing.${tone(card)}`,
    h("p", deadline(card), h("strong", { role: "status" }, card.headline)),
    card.summary && h("p.result", h("span", "Reported: "), card.summary),
    card.votes.map((vote) => vote.message && h("p.result", h("span", `${vote.subject}: `), vote.message)),
  );
}

function deadline(card) {
  return card.deadline && countdown(card.deadline, card.status === "waiting" ? "left" : "to run");
}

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

function warnings(card) {
  const earlier = h("a", { href: href({ approval: card.already_ran }) }, "See how it ended");
  return [
    card.already_ran &&
      note("wait", h("strong", "This already ran. "), "Approving runs the same call again. ", earlier),
    card.has_lookalike && note("wait", h("strong", "A name here has look-alike letters. "), SPELT_OUT),
    card.proposal && note("info", h("strong", "This is a proposal. "), "Your answer is recorded, and nothing runs."),
    card.abridged && note("wait", h("strong", "Not shown whole. "), NO_LONGER_SHOWN),
    card.holds_secret && !card.abridged && note("info", h("strong", "This call holds a secret. "), "Mind who can see."),
  ];
}

function change(diff) {
  const lines = (kind) => number(diff.filter((line) => line.kind === kind).length);
  return section("Before and after", `${lines("removed")} removed, ${lines("added")} added`, diffListing(diff));
}

function theCall(card) {
  return [
    title(card),
    effectList(card.effects),
    warnings(card),
    card.diff.length > 0 && change(card.diff),
    card.arguments && section("Arguments", null, textListing("Arguments", card.arguments)),
    card.labels.length > 0 && section("Labels", null, textListing("Labels", card.labels.join("\n"))),
    card.justification && section("The model’s own words", "Not checked", h("blockquote", card.justification)),
  ];
}

function details(card, admin) {
  const vote = ({ subject, approves, time }) =>
    h("p", h("span", subject), approves ? " approved at " : " rejected at ", moment(time));
  const path = card.agent_path.map((name, index) => [index > 0 && " › ", h("span", name)]);
  return facts([
    ["Needs", capital(card.needs)],
    ["Votes", card.votes.length ? card.votes.map(vote) : "None"],
    ["Agent", card.agent],
    ["Agent path", path.length > 0 && path],
    ["Conversation", card.conversation],
    ["Asked at", moment(card.create_time)],
    ["Code", h("code", card.code)],
    ["Audit", admin && h("a", { href: href({ page: "timeline", approval: card.id }) }, "Timeline")],
  ]);
}

export class CardView {
  #standing = h("div");
  #call = h("div.call", empty("Loading…"));
  #details = h("div");
  #scroller;
  #loading;
  #shown;
  #hasFailed = false;

  constructor(id, approvals, sessions, next) {
    Object.assign(this, { id, approvals, sessions });
    this.actions = new Actions(id, sessions.person, { refresh: () => this.#load(), next });
    const back = h("a.back", { href: href({ page: "inbox" }) }, "‹ Inbox");
    const sheet = h("div.sheet", this.#call, this.#details);
    this.#scroller = h("div.scroller", { role: "group", "aria-label": "The call", tabindex: 0 }, sheet);
    this.element = h("article.card", h("div.lead", back, this.#standing), this.#scroller, this.actions.element);
    this.#load();
  }

  focus() {
    this.#scroller.focus({ focusVisible: false });
  }

  close() {
    this.#loading.abort();
  }

  changed(outline) {
    if (outline.headline !== this.#shown?.headline || outline.status !== this.#shown?.status) this.#load();
  }

  retry() {
    if (this.#hasFailed) this.#load();
  }

  othersWaiting(count) {
    this.actions.othersWaiting(count);
  }

  async #load() {
    this.#loading?.abort();
    const { signal } = (this.#loading = new AbortController());
    try {
      const { card, conversation } = await this.approvals.card(this.id, signal);
      if (!signal.aborted) this.#draw(card, conversation);
    } catch (error) {
      if (!signal.aborted) this.#fail(error);
    }
  }

  #draw(card, conversation) {
    // The call itself never changes, so the reader keeps their place in it.
    if (card.abridged !== this.#shown?.abridged) fill(this.#call, theCall(card));
    [this.#shown, this.#hasFailed] = [card, false];
    fill(this.#standing, standing(card));
    fill(this.#details, details(card, this.sessions.admin));
    this.actions.offer(card, conversation);
  }

  #fail(error) {
    [this.#shown, this.#hasFailed] = [undefined, true];
    const gone = empty("No such approval", "It is not yours to see, or it closed more than a day ago.");
    const again = h("button", { click: () => this.#load() }, "Try again");
    fill(this.#call, error.status === 404 ? gone : [problem(error), again]);
    fill(this.#standing);
    fill(this.#details);
    this.actions.offer(undefined);
  }
}
