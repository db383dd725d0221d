// One call, from its proposal to its result, as the audit has it.

import { follow, stream } from "./api.js";
import { effectList, empty, facts, fill, h, levelChip, note, problem, section } from "./dom.js";
import { describe, effectLines, labelLines, particulars, timelineHref } from "./events.js";
import { textListing } from "./listing.js";
import { href } from "./route.js";
import { cut, number, word } from "./text.js";
import { duration, moment } from "./time.js";

/** `isLaterCall` marks another call that ran because this one's approval stood. */
function step(event, began, isLaterCall) {
  const [name, tone = ""] = describe(event);
  const since = (Date.parse(event.time) - began) / 1000;
  const cause = [word(event.reason), event.rule && `rule ${event.rule}`, event.credential && `via ${event.credential}`];
  return h(
    `li.${tone}`,
    h("p", h("strong", name), event.actor && [" by ", h("span", event.actor)], h("span.repeats")),
    h(
      "p.when",
      moment(event.time),
      since >= 0.05 && ` · +${duration(since)}`,
      cause.map((text) => text && ` · ${text}`),
    ),
    [event.message, particulars(event)].map((text) => text && h("p.said", text)),
    isLaterCall &&
      h(
        "p.said",
        h("a", { href: timelineHref(event) }, "A later call"),
        event.args_json && [": ", h("code", cut(event.args_json, 200))],
      ),
  );
}

function theCall(event) {
  const { preview, context = {} } = event;
  const standing = event.standing_approval_ids?.map((approval) =>
    h("p", h("a", { href: href({ page: "timeline", approval }) }, "A standing approval")),
  );
  const card = event.approval_id && h("a", { href: href({ approval: event.approval_id }) }, "Its card");
  const listed = (title, text) => text && section(title, null, textListing(title, text));
  return [
    effectList(effectLines(event)),
    facts([
      ["Requester", event.requester && [event.requester, event.requester_verified && " (verified)"]],
      ["Agent", event.agent],
      ["Agent path", context.agent_path?.map((name, index) => [index > 0 && " › ", h("span", name)])],
      ["Conversation", event.conversation],
      ["Policy", event.policy_version && h("code", event.policy_version)],
      standing ? ["Ran under", standing] : ["Approval", card],
    ]),
    event.args_truncated && note("wait", "The audit kept only the start of these arguments."),
    listed("Arguments", event.args_json),
    listed("Labels", labelLines(event).join("\n")),
    listed("Before", preview?.before),
    listed("After", preview?.after),
    context.justification && section("The model’s own words", "Not checked", h("blockquote", context.justification)),
  ];
}

export async function timelinePage(element, { admin, route, signal }) {
  if (!route.approval && !route.decision) throw new Error("the address names no call");
  const [header, steps, call] = [h("header", h("h1", "Timeline")), h("ol.steps"), h("div.call")];
  const status = h("div", empty("Searching the audit…"));
  fill(element, header, status, h("div.timeline", steps, call));

  let cursor, began, last, repeats;
  let hasArguments = false;
  function add({ event, cursor: place }) {
    cursor = place;
    if (!began || (!hasArguments && event.args_json)) {
      hasArguments = Boolean(event.args_json);
      fill(header, h("h1.tool", event.tool || "Timeline"), levelChip(word(event.level)));
      fill(call, theCall(event));
    }
    began ??= Date.parse(event.time);
    // An agent that polls asks the same thing many times.
    const laterCall = route.approval && event.standing_approval_ids && event.decision_id;
    const gist = JSON.stringify([event.kind, event.verdict, event.reason, event.actor, event.message, laterCall]);
    [repeats, last] = [gist === last ? repeats + 1 : 1, gist];
    if (repeats > 1) fill(steps.lastChild.querySelector(".repeats"), `, ${number(repeats)} times`);
    else steps.append(step(event, began, Boolean(laterCall)));
  }

  const filter = route.approval ? { approval_id: route.approval } : { decision_id: route.decision };
  try {
    for await (const lines of stream(admin, "StreamAudit", filter, signal)) lines.forEach(add);
  } finally {
    fill(status);
  }
  if (!cursor) {
    return fill(status, empty("Nothing in the audit", "The call is unknown, or its events are no longer kept."));
  }
  await follow(admin, "StreamAudit", {
    signal,
    request: () => ({ ...filter, after_cursor: cursor, follow: true }),
    onState: (state, error) => fill(status, error ? problem(error) : state !== "live" && note("wait", "Reconnecting…")),
    onLines: (lines) => lines.forEach(add),
  });
}
