// The policy in force, and the sidecar that holds it.

import { call } from "./api.js";
import { facts, fill, h, levelChip, note, problem, section, table } from "./dom.js";
import { textListing } from "./listing.js";
import { poll } from "./poll.js";
import { count, word } from "./text.js";
import { moment } from "./time.js";

function toolRow({ name, level, role, autonomy, reason }) {
  return [h("code", name), levelChip(word(level)), word(role), word(autonomy).toUpperCase(), reason];
}

const faults = (status) => [
  status.policy_error && note("bad", h("strong", "The file on disk is not in force. "), status.policy_error),
  status.store_error && note("bad", h("strong", "Calls are being refused. "), status.store_error),
];

function inForce(status, policy) {
  const { tools = [], text = "" } = policy;
  const headings = ["Tool", "Level", "Role", "Autonomy", "Reason"];
  return [
    policy.abridged && note("wait", "The policy is too long to show whole."),
    facts([
      ["Version in force", h("code", policy.policy_version)],
      ["Agent", status.agent],
      ["Sidecar", status.sidecar],
      ["Sayso", status.version],
    ]),
    tools.length > 0 && section("Tools", count(tools.length, "tool"), table("Tools", headings, tools.map(toolRow))),
    section("The file", null, textListing("The policy file", text.replaceAll("\r\n", "\n"))),
  ];
}

export async function policyPage(element, { admin, signal }) {
  const [reloaded, notes, body] = [h("span.status.state", { role: "status" }), h("div.stack"), h("div.stack")];
  fill(element, h("header", h("h1", "Policy"), reloaded), notes, body);
  let version, noted;

  // Only what has changed is drawn again, so the reader keeps their place.
  function showNotes(gist, children) {
    if (gist !== noted) fill(notes, children);
    noted = gist;
  }

  async function refresh() {
    const status = await call(admin, "GetStatus", {}, signal);
    if (status.policy_version !== version) {
      const policy = await call(admin, "GetPolicy", {}, signal);
      fill(body, inForce(status, policy));
      if (version) fill(reloaded, "New version seen at ", moment(new Date().toISOString()));
      version = policy.policy_version;
    }
    showNotes(JSON.stringify([status.policy_error, status.store_error]), faults(status));
  }
  await poll(() => refresh().catch((error) => showNotes(error.message, problem(error))), signal);
}
