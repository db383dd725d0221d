// What a tool says of itself: its level, and which arguments say what a call does.
import type { Arguments, Preview } from "./types.js";

const ROLES = ["viewer", "operator", "admin"] as const;
const DIALECTS = ["postgres", "mysql", "sqlite"] as const;
const OPTIONS = ["role", "preview", "shell", "argv", "program", "sql", "dialect", "reads", "writes", "urls"];

export interface DeclarationOptions {
  /** The lowest role that may call the tool. */
  role?: (typeof ROLES)[number];
  /** Returns the text before and after the change. It runs before each check, so it must change nothing. */
  preview?(args: Arguments): Preview | Promise<Preview>;
  /** The argument that holds a bash command line. */
  shell?: string;
  /** The argument that holds one program's arguments. */
  argv?: string;
  program?: string;
  /** The argument that holds SQL statements. */
  sql?: string;
  dialect?: (typeof DIALECTS)[number];
  /** The arguments that hold paths or URLs. */
  reads?: readonly string[];
  writes?: readonly string[];
  urls?: readonly string[];
}

export interface Declaration extends Readonly<DeclarationOptions> {
  readonly level: "read" | "confirm" | "destructive";
  readonly reason: string;
}

/** For a tool that changes nothing. */
export function readOnly(options: DeclarationOptions = {}): Declaration {
  if (options.writes?.length) throw new TypeError("a tool that `writes` is not readOnly: use confirm or destructive");
  return validated("read", "", options);
}

/** For a tool that changes something that can be changed back. `reason` completes "This action ...". */
export function confirm(reason: string, options: DeclarationOptions = {}): Declaration {
  return validated("confirm", reason, options);
}

/** For a tool whose effect cannot be undone. `reason` completes "This action ...". */
export function destructive(reason: string, options: DeclarationOptions = {}): Declaration {
  return validated("destructive", reason, options);
}

function validated(level: Declaration["level"], reason: string, options: DeclarationOptions): Declaration {
  if (level !== "read" && !(typeof reason === "string" && reason.trim())) {
    throw new TypeError(`${level} needs a reason that completes "This action ..."`);
  }
  const unknown = Object.keys(options).find((option) => !OPTIONS.includes(option));
  if (unknown) throw new TypeError(`a declaration has no option \`${unknown}\``);
  if (options.role !== undefined && !ROLES.includes(options.role)) {
    throw new TypeError("`role` must be viewer, operator or admin");
  }
  if (options.program && !options.argv) throw new TypeError("`program` needs `argv`, which holds its arguments");
  if (options.sql ? !DIALECTS.some((dialect) => dialect === options.dialect) : options.dialect) {
    throw new TypeError("`sql` goes with a `dialect` of postgres, mysql or sqlite");
  }
  if ([options.reads, options.writes, options.urls].some((names) => names !== undefined && !Array.isArray(names))) {
    throw new TypeError("`reads`, `writes` and `urls` each take a list of arguments' names");
  }
  return Object.freeze({ ...options, level, reason });
}

export function requireDeclaration(declaration: Declaration): void {
  if (!["read", "confirm", "destructive"].includes((declaration as Partial<Declaration> | undefined)?.level ?? "")) {
    throw new TypeError('expected a declaration: readOnly(), confirm("...") or destructive("...")');
  }
}

// Enumerable properties, so that a framework's shallow copy of a tool keeps them.
const DECLARATION = Symbol("sayso.declaration");
const GUARDED_AS = Symbol("sayso.guardedAs");

interface Marked {
  [DECLARATION]?: Declaration;
  [GUARDED_AS]?: string;
}

/** Attaches a declaration to a framework's tool, for its adapter to find, and returns the tool. */
export function declared<Tool extends object>(declaration: Declaration, tool: Tool): Tool {
  requireDeclaration(declaration);
  const earlier = declarationOf(tool);
  if (earlier) throw new TypeError(`this tool is already declared as ${earlier.level}`);
  return Object.assign(tool, { [DECLARATION]: declaration });
}

export function markGuarded<Guarded extends object>(name: string, declaration: Declaration, guarded: Guarded): Guarded {
  return Object.assign(declared(declaration, guarded), { [GUARDED_AS]: name });
}

export function declarationOf(tool: unknown): Declaration | undefined {
  return (tool as Marked | undefined)?.[DECLARATION];
}

/** The name under which `Client.guard` checks this function, if it does. */
export function guardedAs(thing: unknown): string | undefined {
  return (thing as Marked | undefined)?.[GUARDED_AS];
}
