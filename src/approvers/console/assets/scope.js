// Which later calls a standing approval covers, or would.

import { facts, h, note } from "./dom.js";

/** They hold the agent's text, so each has a box of its own. */
export const phrases = (all) =>
  h(
    "ul.phrases",
    all.map((phrase) => h("li", phrase)),
  );

export const lookalikeWarning = () =>
  note(
    "wait",
    h("strong", "A name here has look-alike letters. "),
    "They only look like the usual ones. Each is spelt out as \\u and its code.",
  );

export function scopeView(scope, { requester, conversation, agent, has_lookalike }, more = []) {
  return [
    phrases(scope.phrases),
    has_lookalike && lookalikeWarning(),
    facts([
      ["Tools", scope.tools.join(", ") || "Every tool"],
      ["Requester", requester],
      ["Conversation", conversation],
      ["Agent", agent],
      ["Rule", scope.rule],
      ...more,
    ]),
  ];
}
