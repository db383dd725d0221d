// Puts a check in front of a plain function.
import { isDeepStrictEqual, types } from "node:util";

import { Call } from "./call.js";
import { sealed } from "./context.js";
import { type Declaration, guardedAs, markGuarded, requireDeclaration } from "./declaration.js";
import { ApprovalRequired } from "./errors.js";
import type { Gate } from "./gate.js";

export function guard<Args, Rest extends unknown[], Result>(
  gate: Gate,
  name: string,
  declaration: Declaration,
  tool: (args: Args, ...rest: Rest) => Result,
  waitMs: number,
): (args?: Args, ...rest: Rest) => Promise<Awaited<Result>> {
  if (typeof name !== "string" || !name) throw new TypeError("guard takes the tool's name first");
  requireDeclaration(declaration);
  if (typeof tool !== "function") throw new TypeError(`guard takes a function for \`${name}\``);
  if (guardedAs(tool)) throw new TypeError(`\`${name}\` is guarded already`);
  if (types.isGeneratorFunction(tool))
    throw new TypeError(`\`${name}\` is a generator, whose body would run long after its check`);

  return markGuarded(name, declaration, async (args: unknown = {}, ...rest: Rest): Promise<Awaited<Result>> => {
    const call = new Call(name, declaration, args);
    const run = (): Result => tool(call.arguments as Args, ...rest);
    if (takeAdaptersCheck(call)) return await run();
    let permit;
    try {
      permit = await gate.check(call);
    } catch (error) {
      if (!(waitMs > 0 && error instanceof ApprovalRequired)) throw error;
      await gate.wait(error.approval.id, waitMs);
      permit = await gate.check(call, error.approval.id);
    }
    // A plain read has nothing to report, and is the call whose cost matters.
    return await (permit.mustReport ? gate.run(call.context, permit, run) : sealed(call.context, permit, run));
  });
}

/** A second check of a call that an adapter has just been allowed would need a second approval. */
function takeAdaptersCheck({ context: { permit }, tool, argsJson, declaration }: Call): boolean {
  if (!permit?.coversGuard || permit.tool !== tool || permit.argsJson !== argsJson) return false;
  if (!isDeepStrictEqual(permit.declaration, declaration)) return false;
  permit.coversGuard = false;
  return true;
}
