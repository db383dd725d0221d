// Finds an agent's tools, sub-agents included, and lists their declarations.
import { isDeepStrictEqual } from "node:util";

import { type Declaration, declarationOf, guardedAs } from "./declaration.js";
import { isPlainObject } from "./json.js";

export interface FoundTool {
  name: string;
  declaration: Declaration | undefined;
  inputSchema?: unknown;
}

interface Contents {
  tools: FoundTool[];
  agents: object[];
}

export interface Manifest {
  tools: ({ name: string; level: string } & Record<string, unknown>)[];
}

/** Each adapter records here how to list what it has guarded, so this module needs no framework. */
export const guardedAgents = new WeakMap<object, () => Contents | Promise<Contents>>();

/**
 * The declarations of guarded agents and functions, or of lists, objects and modules that hold them, for a policy's
 * `manifests`. A tool with no declaration is left out, and stays unknown to the sidecar.
 */
export async function manifest(...targets: unknown[]): Promise<Manifest> {
  return manifestOf(await findTools(targets));
}

export async function findTools(target: unknown): Promise<FoundTool[]> {
  const found: FoundTool[] = [];
  // A set's iterator also visits what is added meanwhile, each thing once.
  const things = new Set([target]);
  for (const thing of things) {
    const name = guardedAs(thing);
    if (name) found.push({ name, declaration: declarationOf(thing) });
    if (typeof thing !== "object" || thing === null) continue;
    // In the AI SDK it is the agent's tools that are guarded.
    const list = guardedAgents.get(thing) ?? guardedAgents.get((thing as { tools?: object }).tools ?? thing);
    const contents = await list?.();
    found.push(...(contents?.tools ?? []));
    const parts: unknown[] =
      contents?.agents ?? (Array.isArray(thing) || isPlainObject(thing) ? Object.values(thing) : []);
    for (const part of parts) things.add(part);
  }
  if (!found.length) throw new TypeError("no tools were found: name guarded agents or functions");
  return found.sort((a, b) => Number(a.name > b.name) - Number(a.name < b.name));
}

export function manifestOf(tools: FoundTool[]): Manifest {
  const entries = new Map<string, { keys: ReturnType<typeof keysOf> | undefined; inputSchema: unknown }>();
  for (const { name, declaration, inputSchema } of tools) {
    const keys = declaration && keysOf(declaration);
    const earlier = entries.get(name);
    if (earlier && !isDeepStrictEqual(earlier.keys, keys)) {
      throw new TypeError(`two tools are named \`${name}\`, and are declared differently`);
    }
    entries.set(name, { keys, inputSchema: earlier?.inputSchema ?? inputSchema });
  }
  const listed = [...entries].flatMap(([name, { keys, inputSchema }]) =>
    keys ? [{ name, ...keys, inputSchema }] : [],
  );
  // This drops the keys that have no value.
  return JSON.parse(JSON.stringify({ tools: listed })) as Manifest;
}

/** The keys of a policy's entry. */
function keysOf({ level, reason, role, shell, argv, program, sql, dialect, reads, writes, urls }: Declaration): object {
  return {
    level,
    reason: reason || undefined,
    role,
    shell,
    argv: argv && { argument: argv, program },
    sql: sql && { argument: sql, dialect },
    reads,
    writes,
    urls,
  };
}
