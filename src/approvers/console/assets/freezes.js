// The kill switches: those in force, and a form for another.

import { call } from "./api.js";
import { confirm } from "./dialog.js";
import { empty, fill, h, problem, section } from "./dom.js";
import { STOPS } from "./events.js";
import { freezeForm, warningNotes } from "./freeze-form.js";
import { poll } from "./poll.js";
import { moment } from "./time.js";

function about({ note, from_level: level, tool, requester, agent, author, expire_time: end }) {
  const limit = (name, value) => [" · ", value ? [`${name} `, h("code", value)] : `any ${name}`];
  return h(
    "div.freeze",
    h("strong", note),
    h("p", STOPS[level], limit("tool", tool), limit("requester", requester), limit("agent", agent)),
    h("p", "By ", author ? h("span", author) : "an admin’s token", " · Until ", end ? moment(end) : "thawed"),
  );
}

export async function freezesPage(element, context) {
  const { admin, signal } = context;
  const list = h("div");
  const previews = new Map();
  let [drawn, asked, previewing] = ["", 0, Promise.resolve()];

  /** Asks once for each freeze, and for one at a time, since each answer reads the end of the audit. */
  function preview(freeze) {
    if (!previews.has(freeze.id)) {
      previewing = previewing.then(() => call(admin, "PreviewFreeze", { freeze }, signal).catch(() => ({})));
      previews.set(freeze.id, previewing);
    }
    return previews.get(freeze.id);
  }

  function item(freeze) {
    const thaw = () =>
      confirm("Thaw this freeze?", about(freeze), "Thaw", async () => {
        await call(admin, "DeleteFreeze", { freeze_id: freeze.id });
        await refresh();
      });
    const row = h("li", about(freeze), h("button", { click: thaw }, "Thaw"));
    if (freeze.tool || freeze.requester || freeze.agent) {
      preview(freeze).then((found) => row.append(...warningNotes(found)));
    }
    return row;
  }

  async function refresh() {
    const turn = ++asked;
    const { freezes = [], error } = await call(admin, "ListFreezes", {}, signal).catch((error) => ({ error }));
    const found = error?.message ?? JSON.stringify(freezes);
    if (turn !== asked || found === drawn) return;
    drawn = found;
    const none = error ? problem(error) : h("div.panel", empty("Nothing is frozen"));
    fill(list, freezes.length ? h("ul.freezes.panel", freezes.map(item)) : none);
  }

  fill(
    element,
    h("header", h("h1", "Freezes")),
    section("New freeze", "It overrides any approval", freezeForm(context, refresh)),
    section("In force", null, list),
  );
  await poll(refresh, signal);
}
