// The form for a new freeze. It says what the freeze would match, but never waits for that.

import { call } from "./api.js";
import { facts, field, fill, form, h, input, note, problem, select } from "./dom.js";
import { STOPS } from "./events.js";
import { capital, count, number } from "./text.js";

const TYPING_PAUSE_MS = 250;
const MOST_NAMES = 8;
const SCOPE = ["from_level", "tool", "requester", "agent"];
const LASTS = [
  ["", "Until thawed"],
  ["900s", "15 minutes"],
  ["3600s", "1 hour"],
  ["28800s", "8 hours"],
  ["86400s", "1 day"],
];

export const warningNotes = ({ warnings = [] }) =>
  warnings.map((warning) => note("wait", h("strong", "It may stop nothing. "), warning));

function names(list = [], total = list.length) {
  if (!total) return "None known";
  const shown = list.slice(0, MOST_NAMES).map((name, index) => [index > 0 && ", ", h("code", name)]);
  return [shown, total > shown.length && ` and ${number(total - shown.length)} more`];
}

function matches(preview) {
  const { recent_calls: calls = 0, recent_calls_stopped: stopped = 0, unknowns = [] } = preview;
  return [
    facts([
      ["Agents it matches", names(preview.agents)],
      ["Tools it can stop", names(preview.tools, preview.tool_count)],
      ["It would have stopped", calls > 0 && `${number(stopped)} of the latest ${count(calls, "call")}`],
    ]),
    warningNotes(preview),
    unknowns.map((unknown) => h("p.more", unknown)),
  ];
}

/** The sidecar names a field as the API does. */
const plain = (error) => new Error(error.message.replace(/^freeze\./, ""));

export function freezeForm({ admin, signal }, onCreated) {
  const [preview, message] = [h("div.preview", { role: "status" }), h("div")];
  const submit = h("button.danger", "Freeze");
  let timer, asking;

  async function ask(signal) {
    const freeze = Object.fromEntries(SCOPE.map((name) => [name, element.elements[name].value]));
    const failed = (error) => note("wait", "What it matches is not known. ", capital(plain(error).message));
    const shown = await call(admin, "PreviewFreeze", { freeze }, signal).then(matches, failed);
    if (!signal.aborted) fill(preview, shown).ariaBusy = null;
  }

  function askSoon() {
    clearTimeout(timer);
    asking?.abort();
    asking = new AbortController();
    preview.ariaBusy = true;
    timer = setTimeout(ask, TYPING_PAUSE_MS, AbortSignal.any([signal, asking.signal]));
  }

  async function create({ ttl, ...freeze }) {
    if (submit.ariaDisabled) return;
    submit.ariaDisabled = true;
    // The freeze must not queue behind a preview for one of the browser's few connections.
    asking.abort();
    try {
      await call(admin, "CreateFreeze", { freeze, ttl });
      element.reset();
      fill(message);
      onCreated();
    } catch (error) {
      fill(message, problem(plain(error)));
    }
    submit.ariaDisabled = null;
    askSoon();
  }

  const element = form(
    "form.new-freeze.panel",
    create,
    field("Why (shown in each denial)", input("note", { required: true })),
    h(
      "div.fields",
      field("Stops", select("from_level", Object.entries(STOPS))),
      field("Tool (a glob)", input("tool", { placeholder: "Any" })),
      field("Requester", input("requester", { placeholder: "Anyone" })),
      field("Agent", input("agent", { placeholder: "Any" })),
      field("Lasts", select("ttl", LASTS)),
    ),
    // The preview comes last, so that the button stays where it is when the preview changes.
    h("div.apply", submit),
    message,
    preview,
  );
  element.addEventListener("input", ({ target }) => SCOPE.includes(target.name) && askSoon());
  askSoon();
  return element;
}
