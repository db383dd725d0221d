// Catches a write whose declaration was forgotten, by its name. `sayso policy lint` judges the names.
import { AssertionError } from "node:assert";
import { spawnSync } from "node:child_process";
import { mkdtempSync, rmSync, writeFileSync } from "node:fs";
import { tmpdir } from "node:os";
import { join } from "node:path";

import { findTools } from "../manifest.js";
import { binary, cannotRun, environment } from "./binary.js";

interface Finding {
  check: string;
  tool: string;
  message: string;
}

/**
 * Rejects if a tool that is named like a write is neither `confirm` nor `destructive`, or an exemption is stale.
 * `target` is anything that `manifest` takes, and `exempt` maps a tool's name to why it is no write.
 */
export async function assertWritesDeclared(target: unknown, exempt: Record<string, string> = {}): Promise<void> {
  const tools = new Map<string, object>();
  for (const { name, declaration } of await findTools(target)) {
    const { level = "read", shell, argv, sql } = declaration ?? {};
    if (level === "read" && !(shell || argv || sql)) tools.set(name, { level });
  }
  // Any other name is a declared write's or no tool's, and needs no exemption either way.
  for (const [name, why] of Object.entries(exempt))
    tools.set(name, { level: "confirm", ...tools.get(name), lint_exempt: why });
  const findings = lint(Object.fromEntries(tools));
  if (findings.length) throw new AssertionError({ message: findings.map(explain).join("\n") });
}

function lint(tools: object): Finding[] {
  const folder = mkdtempSync(join(tmpdir(), "sayso-"));
  try {
    const policy = join(folder, "policy.yaml");
    writeFileSync(policy, JSON.stringify({ version: 1, tools }, undefined, 1));
    const options = { env: environment(), encoding: "utf8", timeout: 60_000 } as const;
    const { error, status, stdout, stderr } = spawnSync(
      binary(),
      ["policy", "lint", policy, "--format", "json"],
      options,
    );
    if (error) throw cannotRun(error);
    const { findings } = JSON.parse(stdout || "{}") as { findings?: Finding[] };
    if (!findings || status !== (findings.length ? 1 : 0))
      throw new Error(`\`sayso policy lint\` gave no verdict:\n${stderr}`);
    return findings;
  } finally {
    rmSync(folder, { recursive: true });
  }
}

function explain({ check, tool, message }: Finding): string {
  switch (check) {
    case "read-tool-writes":
      return `\`${tool}\` is named like a write, but is not declared as confirm or destructive`;
    case "stale-exemption":
      return `the exemption of \`${tool}\` is stale: no tool needs it`;
    case "exemption-without-reason":
      return `the exemption of \`${tool}\` gives no reason`;
    default:
      return `the tools cannot be listed in a policy: ${message}`;
  }
}
