#!/usr/bin/env node
// `sayso-manifest`: exports the tools' declarations, for a policy's `manifests`.
import { Console } from "node:console";
import { writeFileSync } from "node:fs";
import { pathToFileURL } from "node:url";
import { parseArgs } from "node:util";

import { findTools, manifestOf } from "./manifest.js";

const USAGE = "usage: sayso-manifest MODULE[:EXPORT]... [--output FILE]";

async function load(target: string): Promise<unknown> {
  const [, file = target, name] = /^(.+):([\w$]+)$/.exec(target) ?? [];
  const module = (await import(pathToFileURL(file).href)) as Record<string, unknown>;
  if (name && !(name in module)) throw new TypeError(`${file} does not export \`${name}\``);
  return name ? module[name] : module;
}

async function main(): Promise<string> {
  const options = { output: { type: "string", short: "o" }, help: { type: "boolean", short: "h" } } as const;
  const { values, positionals } = parseArgs({ options, allowPositionals: true });
  if (values.help) return `${USAGE}\n`;
  if (!positionals.length) throw new TypeError(USAGE);
  // What the agent prints as it is imported is no part of the manifest.
  globalThis.console = new Console(process.stderr);
  const tools = await findTools(await Promise.all(positionals.map(load)));
  const text = `${JSON.stringify(manifestOf(tools), undefined, 2)}\n`;
  for (const name of new Set(tools.filter((tool) => !tool.declaration).map((tool) => tool.name))) {
    console.warn(`warning: \`${name}\` is not declared, so it is left out`);
  }
  if (!values.output) return text;
  writeFileSync(values.output, text);
  return "";
}

// It exits by itself, since an agent's module may have opened something that would keep the process alive.
try {
  process.stdout.write(await main(), () => process.exit(0));
} catch (error) {
  process.stderr.write(`error: ${error instanceof Error ? error.message : String(error)}\n`, () => process.exit(2));
}
