// The page of standing approvals that are in force.

import { call } from "./api.js";
import { confirm } from "./dialog.js";
import { empty, fill, h } from "./dom.js";
import { href } from "./route.js";
import { phrases, scopeView } from "./scope.js";
import { count, number } from "./text.js";
import { countdown } from "./time.js";

/** Uses and endings are not among the changes that the inbox hears of. */
const REFRESH_MS = 5000;

/** One that has ended meanwhile would have them all refused, so each goes by itself. */
export async function revoke(session, ids) {
  for (const id of ids) {
    await call(session, "RevokeStandingApprovals", { approval_ids: [id] }).catch((error) => {
      if (error.status !== 404) throw error;
    });
  }
}

export async function standingPage(element, { person, admin, signal }) {
  const session = admin ?? person;
  const list = h("div.stack");
  let shown;

  function ask(chosen) {
    const body = [
      h("p", "Later calls within this scope will wait for a person again:"),
      phrases(chosen.flatMap((one) => one.phrases)),
    ];
    const ids = chosen.map(({ id }) => id);
    confirm(`Revoke ${count(ids.length, "standing approval")}?`, body, "Revoke", () => revoke(session, ids).then(load));
  }

  function item(one) {
    const more = [
      ["Approved by", h("a", { href: href({ approval: one.id }) }, one.approver)],
      ["Used", `${number(one.uses)} of ${count(one.calls, "call")}`],
    ];
    const foot = h("div.choices", countdown(one.end), h("button", { click: () => ask([one]) }, "Revoke"));
    return h("article.panel.stack.scope", scopeView(one, one, more), foot);
  }

  async function load() {
    const all = await call(session, "standing");
    // Drawing the same again would take away the focus.
    if (JSON.stringify(all) === shown) return;
    shown = JSON.stringify(all);
    fill(
      list,
      all.length ? all.map(item) : empty("Nothing stands", "Every held call waits for a person."),
      all.length > 1 && h("div.choices", h("button", { click: () => ask(all) }, "Revoke all")),
    );
  }

  const intro = h("p.intro", "Calls within one of these scopes run with nobody asked.");
  fill(element, h("div.stack.reader", h("div", h("h1", "Standing approvals"), intro), list));
  await load();
  if (signal.aborted) return;
  // The frame says when the sidecar is away, so a refresh that fails needs no word of its own.
  const timer = setInterval(() => document.hidden || load().catch(() => {}), REFRESH_MS);
  signal.addEventListener("abort", () => clearInterval(timer));
}
