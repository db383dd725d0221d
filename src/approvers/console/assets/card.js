// One approval's card. A view is made for one id and never shows another.

import { Actions } from "./actions.js";
import { isTransient } from "./api.js";
import { revision, tone } from "./approvals.js";
import { callView, warnings } from "./call.js";
import { empty, facts, fill, h, lines, problem } from "./dom.js";
import { href } from "./route.js";
import { capital, count, number } from "./text.js";
import { countdown, moment } from "./time.js";

const MOST_NAMES = 5;

function said(who, text) {
  if (!text.includes("\n")) return h("p.result", h("span", `${who}: `), text);
  return h("div.result", h("span", `${who}:`), lines(text));
}

/** Whom it waits for, and who can help where that does not name them. */
function awaited(card) {
  const helpers = card.may_answer.filter((name) => !card.waiting_for.includes(name));
  const more = helpers.length > MOST_NAMES && ` and ${number(helpers.length - MOST_NAMES)} more`;
  const sentences = [
    card.waiting_for.length > 0 && `Waiting for ${card.waiting_for.join(", and ")}. `,
    helpers.length > 0 && ["Who can help: ", helpers.slice(0, MOST_NAMES).join(", "), more, ". "],
    card.wants_stand_in && `A stand-in may now answer for ${card.requester}. `,
    card.step_in_time && ["Stand-ins may answer from ", moment(card.step_in_time), ". "],
    card.reminders > 0 && `Still unanswered after ${count(card.reminders, "reminder")}.`,
  ];
  return h("p.awaited", sentences);
}

function standing(card) {
  const isWaiting = card.status === "waiting";
  const deadline = card.deadline && countdown(card.deadline, isWaiting ? "left" : "to run");
  const stands = h("a", { href: href({ page: "standing" }) }, "See what stands");
  return h(
    `div.standing.${tone(card)}`,
    { role: "group", "aria-label": "Status", tabindex: 0 },
    h("p", h("strong", { role: "status" }, card.headline), deadline),
    isWaiting && awaited(card),
    card.stands && h("p.awaited", "It was approved for a while. ", stands),
    card.summary && said("Reported", card.summary),
    card.votes.map((vote) => vote.message && said(vote.subject, vote.message)),
  );
}

function details(card, admin) {
  const verb = (approves) => (approves ? "approved" : card.changed_to ? "changed it" : "rejected");
  const vote = ({ subject, approves, time }) => h("p", h("span", subject), ` ${verb(approves)} at `, moment(time));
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
  #warnings = h("div.warnings");
  #details = h("div");
  #scroller;
  #loading;
  #shown;
  #failure;

  constructor(id, approvals, sessions, next) {
    Object.assign(this, { id, approvals, sessions });
    this.actions = new Actions(id, approvals, { refresh: () => this.#load(), next });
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
    if (this.#shown && revision(outline) === revision(this.#shown)) return;
    this.actions.expect(outline);
    this.#load();
  }

  retry() {
    if (this.#failure && isTransient(this.#failure)) this.#load();
  }

  async #load() {
    this.#loading?.abort();
    this.#failure = undefined;
    const { signal } = (this.#loading = new AbortController());
    try {
      const card = await this.approvals.card(this.id, signal);
      if (!signal.aborted) this.#draw(card);
    } catch (error) {
      if (!signal.aborted) this.#fail(error);
    }
  }

  #draw(card) {
    // The call itself never changes, so the reader keeps their place in it.
    if (card.abridged !== this.#shown?.abridged) fill(this.#call, callView(card, this.#warnings));
    this.#shown = card;
    fill(this.#standing, standing(card));
    fill(this.#warnings, warnings(card));
    fill(this.#details, details(card, this.sessions.admin));
    this.actions.offer(card);
  }

  #fail(error) {
    [this.#shown, this.#failure] = [undefined, error];
    const why = error.message === "no such approval" ? "It is unknown, or closed more than a day ago." : error.message;
    const again = h("button", { click: () => this.#load() }, "Try again");
    fill(this.#call, error.status === 404 ? empty("This call cannot be shown", why) : [problem(error), again]);
    fill(this.#standing);
    fill(this.#details);
    this.actions.offer(undefined);
  }
}
