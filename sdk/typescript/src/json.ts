// JSON that keeps large integers exact, and refuses what it cannot show faithfully.
import { randomUUID } from "node:crypto";

import { ArgumentError } from "./errors.js";
import type { Arguments } from "./types.js";

const MAX_DEPTH = 128;
// A number takes a colon that follows it along, so that it is not made into a valid key.
const STRING_OR_NUMBER = /"[^"\\]*(?:\\.[^"\\]*)*"|-?\d[\d.eE+-]*(?:\s*:)?/g;

/** Like `JSON.parse`, but an integer that a number would round becomes a `bigint`. */
export function parseJson(text: string): unknown {
  if (!/\d{16}/.test(text)) return JSON.parse(text);
  // Node 20 does not show a reviver the source text, so such integers pass through as strings with a random prefix.
  const prefix = randomUUID();
  const quoted = text.replace(STRING_OR_NUMBER, (token) =>
    /^-?[1-9]\d+$/.test(token) && !Number.isSafeInteger(Number(token)) ? `"${prefix}${token}"` : token,
  );
  return JSON.parse(quoted, (_, value: unknown) =>
    typeof value === "string" && value.startsWith(prefix) ? BigInt(value.slice(prefix.length)) : value,
  );
}

/** Like `JSON.stringify`, but it writes a `bigint` as an integer, and throws `ArgumentError` rather than lose anything. */
export function stringifyJson(value: unknown): string {
  return write(copy(value, "value", 0));
}

export function parseArguments(json: string | undefined): Arguments {
  return parseJson(json || "{}") as Arguments;
}

/** A deep copy, and its JSON. Each getter is read once, so the two cannot differ. */
export function snapshot(args: unknown): { values: Arguments; json: string } {
  if (!isPlainObject(args)) throw new ArgumentError("a call's arguments must be one plain object");
  const values = copyObject(args, undefined, 0);
  return { values, json: write(values) };
}

export function isPlainObject(value: unknown): value is Arguments {
  if (typeof value !== "object" || value === null) return false;
  // Not a comparison with `Object.prototype`, of which a test runner's sandbox has its own.
  const prototype: unknown = Object.getPrototypeOf(value);
  return prototype === null || Object.getPrototypeOf(prototype) === null;
}

/** `name` is the outermost key, for errors. A value could be a secret, so none is quoted. */
function copy(value: unknown, name: string, depth: number): unknown {
  if (depth > MAX_DEPTH) throw unfaithful(name, "a cycle, or too many levels");
  switch (typeof value) {
    case "boolean":
    case "bigint":
      return value;
    case "string":
      if (!value.isWellFormed()) throw unfaithful(name, "text that is not valid Unicode");
      return value;
    case "number":
      if (!Number.isFinite(value)) throw unfaithful(name, "a number that is not finite");
      // From 1e21 a number is written with an exponent, and no longer passes for an exact integer.
      if (Math.abs(value) > Number.MAX_SAFE_INTEGER && Math.abs(value) < 1e21) {
        throw unfaithful(name, "an integer that may have been rounded: pass a bigint or a string");
      }
      return value;
  }
  if (value === null) return null;
  if (Array.isArray(value)) return Array.from(value, (item) => copy(item, name, depth + 1));
  if (isPlainObject(value)) return copyObject(value, name, depth);
  if (value instanceof URL) return new URL(value.href);
  if (value instanceof Date && !Number.isNaN(value.getTime())) return new Date(value.getTime());
  throw unfaithful(
    name,
    `a value with no JSON form (${typeof value === "object" ? value.constructor.name : typeof value})`,
  );
}

function copyObject(object: Arguments, name: string | undefined, depth: number): Arguments {
  const copied: Arguments = {};
  for (const key of Object.keys(object)) {
    if (!key.isWellFormed()) throw new ArgumentError("a key is not valid Unicode");
    const item = object[key];
    if (item === undefined) continue;
    // Otherwise the assignment would set the prototype.
    if (key === "__proto__")
      Object.defineProperty(copied, key, { configurable: true, enumerable: true, writable: true });
    copied[key] = copy(item, name ?? key, depth + 1);
  }
  return copied;
}

function write(value: unknown): string {
  if (typeof value === "bigint") return value.toString();
  if (!holdsBigint(value)) return JSON.stringify(value);
  if (Array.isArray(value)) return `[${value.map(write).join(",")}]`;
  const members = Object.entries(value as Arguments).map(([key, item]) => `${JSON.stringify(key)}:${write(item)}`);
  return `{${members.join(",")}}`;
}

function holdsBigint(value: unknown): boolean {
  return typeof value === "object" && value !== null
    ? Object.values(value).some(holdsBigint)
    : typeof value === "bigint";
}

function unfaithful(name: string, what: string): ArgumentError {
  return new ArgumentError(`\`${name}\` holds ${what}`);
}
