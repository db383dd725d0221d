// The kill switches: those in force, and a form for another.

import { call } from "./api.js";
import { confirm } from "./dialog.js";
import { empty, field, fill, form, h, input, problem, section, select } from "./dom.js";
import { moment } from "./time.js";

const REFRESH_MS = 3000;
const STOPS = {
  LEVEL_CONFIRM: "Every write",
  LEVEL_DESTRUCTIVE: "Destructive calls",
  LEVEL_READ: "Every call, reads too",
};
const LASTS = [
  ["", "Until thawed"],
  ["900s", "15 minutes"],
  ["3600s", "1 hour"],
  ["28800s", "8 hours"],
  ["86400s", "1 day"],
];

function scope({ from_level: level, tool, requester, agent }) {
  const only = (words, value) => value && [` · ${words} `, h("code", value)];
  return h("p", STOPS[level], only("tool", tool), only("requester", requester), only("agent", agent));
}

export async function freezesPage(element, { admin, signal }) {
  const [list, message] = [h("div"), h("div")];
  let [drawn, asked] = ["", 0];

  function item(freeze) {
    const about = () => h("div", h("strong", freeze.note), scope(freeze));
    const thaw = () =>
      confirm("Thaw this freeze?", about(), "Thaw", async () => {
        await call(admin, "DeleteFreeze", { freeze_id: freeze.id });
        await refresh();
      });
    const until = h("span.until", "Until ", freeze.expire_time ? moment(freeze.expire_time) : "thawed");
    return h("li", about(), until, h("button", { click: thaw }, "Thaw"));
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

  async function create({ ttl, ...freeze }) {
    if (submit.ariaDisabled) return;
    submit.ariaDisabled = true;
    try {
      await call(admin, "CreateFreeze", { freeze, ttl });
      submit.form.reset();
      fill(message);
      await refresh();
    } catch (error) {
      fill(message, problem(error));
    }
    submit.ariaDisabled = null;
  }

  const submit = h("button.danger", "Freeze");
  const fields = [
    field("Why (shown in each denial)", input("note", { required: true })),
    field("Stops", select("from_level", Object.entries(STOPS))),
    field("Lasts", select("ttl", LASTS)),
    field("Tool (a glob)", input("tool", { placeholder: "Any" })),
    field("Requester", input("requester", { placeholder: "Anyone" })),
    field("Agent", input("agent", { placeholder: "Any" })),
  ];
  fill(
    element,
    h("header", h("h1", "Freezes")),
    section("New freeze", "It overrides any approval", form("form.new-freeze.panel", create, fields, submit), message),
    section("In force", null, list),
  );
  const timer = setInterval(refresh, REFRESH_MS);
  signal.addEventListener("abort", () => clearInterval(timer));
  await refresh();
}
