// The policy in force, and the sidecar that holds it.

import { call } from "./api.js";
import { facts, fill, h, levelChip, note, section, table } from "./dom.js";
import { textListing } from "./listing.js";
import { count, word } from "./text.js";

function toolRow({ name, level, role, autonomy, reason }) {
  return [h("code", name), levelChip(word(level)), word(role), word(autonomy).toUpperCase(), reason];
}

export async function policyPage(element, { admin, signal }) {
  const header = h("header", h("h1", "Policy"));
  fill(element, header);
  const [status, policy] = await Promise.all(["GetStatus", "GetPolicy"].map((name) => call(admin, name, {}, signal)));
  const { tools = [], text = "" } = policy;
  const headings = ["Tool", "Level", "Role", "Autonomy", "Reason"];
  fill(
    element,
    header,
    status.policy_error && note("bad", h("strong", "The file on disk is not in force. "), status.policy_error),
    status.store_error && note("bad", h("strong", "Calls are being refused. "), status.store_error),
    policy.abridged && note("wait", "The policy is too long to show whole."),
    facts([
      ["Version in force", h("code", policy.policy_version)],
      ["Agent", status.agent],
      ["Sidecar", status.sidecar],
      ["Sayso", status.version],
    ]),
    tools.length > 0 && section("Tools", count(tools.length, "tool"), table("Tools", headings, tools.map(toolRow))),
    section("The file", null, textListing("The policy file", text.replaceAll("\r\n", "\n"))),
  );
}
