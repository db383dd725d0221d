// The OpenAI Agents SDK: `guard(new Agent({ ... }))`, and `applyAnswers(state)` before resuming a run.
import * as sdk from "@openai/agents";

import {
  type AdapterOptions,
  approvalsOf,
  AT_THE_PROVIDER,
  Checker,
  copyWith,
  notRun,
  requireMethods,
  spoilsResume,
  type ToolCall,
} from "./adapter.js";
import { type Declaration, declarationOf, declared, guardedAs, readOnly } from "./declaration.js";
import { ArgumentError, isObstacle } from "./errors.js";
import { type FoundTool, guardedAgents } from "./manifest.js";
import type { Approval } from "./types.js";

export type { AdapterOptions };

// eslint-disable-next-line @typescript-eslint/no-explicit-any -- The SDK's types are invariant in their context and output.
type Agent = sdk.Agent<any, any>;
type FunctionTool = sdk.FunctionTool<unknown, sdk.ToolInputParameters>;
type ToolOptions = sdk.ToolOptions<undefined>;

requireMethods(sdk.Agent, "getAllTools", "asTool", "clone");

/** How the SDK's default `errorFunction` begins, which is all that shows of an exception in a tool made by the SDK. */
const SDK_FAILURE = "An error occurred while running the tool.";

// By `invoke`, which a tool's copies share, such as those that `toolNamespace` makes.
const toolOptions = new WeakMap<object, ToolOptions>();
const subAgents = new WeakMap<object, Agent>();

// The SDK turns whatever `execute` throws into text for the model. A guardrail can fail the run.
const spoiledResumes = new WeakMap<object, Error>();
const failSpoiledResume = sdk.defineToolOutputGuardrail({
  name: "sayso",
  run({ output }) {
    const error = spoiledResumes.get(output as object);
    return error ? Promise.reject(error) : Promise.resolve(sdk.ToolGuardrailFunctionOutputFactory.allow());
  },
});

/**
 * The SDK's `tool`, with a declaration. The SDK hides a tool's schema and its exceptions from whatever wraps it, so only
 * a tool that is made here is checked on its arguments as validated.
 */
export function tool<Parameters extends sdk.ToolInputParameters = undefined, Context = unknown, Result = string>(
  declaration: Declaration,
  options: sdk.ToolOptions<Parameters, Context>,
): sdk.FunctionTool<Context, Parameters, Result> {
  const given = options as unknown as ToolOptions;
  const made = declared(declaration, sdk.tool(given) as FunctionTool);
  // Even in an agent that `guard` has missed, it does not run unchecked.
  const alone = checkInside(made, given, () => new Checker(undefined, {}));
  toolOptions.set(alone.invoke, given);
  return alone as unknown as sdk.FunctionTool<Context, Parameters, Result>;
}

/**
 * Checks the tools of an agent, and of those that it hands off to. It changes the agents, and returns the first. A held
 * call is one of the run's `interruptions`. A tool that cannot be checked is a `TypeError`, unless `unchecked` names it.
 */
export function guard<Given extends Agent>(agent: Given, options: AdapterOptions = {}): Given {
  if (guardedAgents.has(agent)) return agent;
  const checker = new Checker(agent.name, options);
  const standIns = new WeakMap<sdk.Tool, sdk.Tool>();
  const standIn = (each: sdk.Tool): sdk.Tool => {
    // The SDK resumes a call only on the very tool that it paused on.
    const made = standIns.get(each) ?? checked(each, checker);
    standIns.set(each, made);
    return made;
  };
  agent.tools.forEach(standIn);

  const getAllTools = agent.getAllTools.bind(agent);
  const asTool = agent.asTool.bind(agent);
  const clone = agent.clone.bind(agent);
  const methods = {
    // It also gives MCP servers' tools, and those that are added later.
    async getAllTools(...args: Parameters<Agent["getAllTools"]>) {
      for (const target of handoffTargets(agent)) guard(target, options);
      return (await getAllTools(...args)).map(standIn);
    },
    asTool(...args: Parameters<typeof asTool>) {
      const made = asTool(...args);
      subAgents.set(made.invoke, agent);
      return made;
    },
    // The SDK runs a sandbox agent as a clone, which alone has the sandbox's tools.
    clone: (...args: Parameters<typeof clone>) => guard(clone(...args), options),
  };
  for (const [name, value] of Object.entries(methods))
    Object.defineProperty(agent, name, { value, configurable: true, writable: true });

  guardedAgents.set(agent, () => ({
    tools: agent.tools.flatMap(describe),
    agents: [
      ...handoffTargets(agent),
      ...agent.tools.flatMap((each) => (each.type === "function" && subAgents.get(each.invoke)) || []),
    ],
  }));
  for (const target of handoffTargets(agent)) guard(target, options);
  return agent;
}

/** Lets each held call in a paused run go on if people have answered it. Resolves with the approvals still pending. */
export async function applyAnswers(
  state: Pick<sdk.RunState<unknown, Agent>, "getInterruptions" | "approve">,
  options: Pick<AdapterOptions, "client"> = {},
): Promise<Approval[]> {
  const interruptions = state.getInterruptions();
  const callId = ({ rawItem }: sdk.RunToolApprovalItem): string => ("callId" in rawItem ? rawItem.callId : "");
  const approvals = await approvalsOf(interruptions.map(callId).filter(Boolean), options);
  for (const interruption of interruptions) {
    const approval = approvals.get(callId(interruption));
    // Even a rejected call goes on to its check, which tells the model why it did not run.
    if (approval && approval.state !== "pending") state.approve(interruption);
  }
  return [...approvals.values()].filter((approval) => approval.state === "pending");
}

function checked(given: sdk.Tool, checker: Checker): sdk.Tool {
  if (given.type === "function") {
    const functionTool = given as FunctionTool;
    const options = toolOptions.get(given.invoke);
    return options ? checkInside(functionTool, options, () => checker) : checkOutside(functionTool, checker);
  }
  if (given.type === "shell" && given.shell) return checkShell(given, given.shell, checker);
  if (given.type === "apply_patch") return checkPatches(given, checker);
  const { type, execution, server_label: label } = (given.type === "hosted_tool" && given.providerData) || {};
  // A search at the provider only finds tools that the agent has. One in this process can return any.
  if (type === "tool_search" && execution !== "client") return given;
  const isLocal = given.type === "computer" || type === "tool_search";
  checker.requireAccepted(
    typeof label === "string" ? label : given.name,
    isLocal ? "the SDK runs by itself" : AT_THE_PROVIDER,
  );
  return given;
}

/** Makes the tool again around an `execute` that checks: the last step, after the SDK's validation and guardrails. */
function checkInside(given: FunctionTool, options: ToolOptions, checker: () => Checker): FunctionTool {
  const name = guardedAs(options.execute) ?? given.name;
  const toolCall = (args: unknown, id: string | undefined): ToolCall => ({
    tool: name,
    declaration: declarationOf(given),
    args,
    id,
  });
  const { needsApproval: own } = sdk.tool({ ...options, name: given.name });
  const validator = sdk.tool({
    ...options,
    name: given.name,
    outputSchema: undefined,
    execute: () => "valid",
    errorFunction: () => "",
  });
  const { invoke, needsApproval } = sdk.tool({
    ...options,
    name: given.name,
    async needsApproval(context, args, id) {
      // The SDK also asks about arguments that it has found invalid, and does not say so.
      const isValid = await validator.invoke(
        context,
        JSON.stringify(args, (_, value: unknown) => (typeof value === "bigint" ? String(value) : value)),
      );
      return (isValid ? await checker().needsPause(toolCall(args, id)) : undefined) ?? own(context, args, id);
    },
    execute(input, context, details) {
      const result = checker().run(toolCall(input, details?.toolCall?.callId), (args) =>
        options.execute(args as never, context, details),
      );
      // Only the tool's `errorFunction` can make a result that fits its schema.
      if (given.outputSchema) return result;
      return result.catch((error: unknown) => {
        const output = notRun(error);
        if (spoilsResume(details?.toolCall?.callId, error)) spoiledResumes.set(output, error);
        return output;
      });
    },
  });
  const outputGuardrails = [
    failSpoiledResume,
    ...(given.outputGuardrails ?? []).filter((each) => each !== failSpoiledResume),
  ];
  return copyWith(given, { invoke, needsApproval, outputGuardrails });
}

function checkOutside(given: FunctionTool, checker: Checker): FunctionTool {
  const relaysPauses = subAgents.has(given.invoke);
  if ("on" in given && !relaysPauses) {
    checker.requireAccepted(given.name, "runs an agent that had not been given to guard before `asTool`");
    return given;
  }
  const toolCall = (args: unknown, id: string | undefined): ToolCall => ({
    tool: given.name,
    declaration: declarationFor(given),
    args,
    id,
    relaysPauses,
  });

  async function invoke(
    context: sdk.RunContext,
    input: string,
    details?: Parameters<FunctionTool["invoke"]>[2],
  ): Promise<unknown> {
    let output: unknown;
    await checker.run(toolCall(parseInput(input), details?.toolCall?.callId), async () => {
      output = await given.invoke(context, input, details);
      return typeof output === "string" && output.startsWith(SDK_FAILURE) ? { status: "error" } : output;
    });
    return output;
  }

  return copyWith(given, {
    invoke: (context, input, details) =>
      invoke(context, input, details).catch((error: unknown) => {
        const spoilsNestedResume = details?.resumeState && isObstacle(error);
        if (given.outputSchema || spoilsNestedResume || spoilsResume(details?.toolCall?.callId, error)) throw error;
        return notRun(error);
      }),
    needsApproval: async (context, args, id) =>
      (await checker.needsPause(toolCall(args, id))) ?? given.needsApproval(context, args, id),
  });
}

function checkShell(given: sdk.ShellTool, shell: sdk.Shell, checker: Checker): sdk.ShellTool {
  const toolCall = (args: unknown, id?: string): ToolCall => ({
    tool: given.name,
    declaration: declarationOf(given),
    args,
    id,
  });
  const refusal = (error: unknown): sdk.ShellResult => ({
    output: [{ stdout: "", stderr: JSON.stringify(notRun(error)), outcome: { type: "exit", exitCode: 1 } }],
  });
  return copyWith(given, {
    shell: {
      run: (action) => checker.run(toolCall(action), (args) => shell.run(args as sdk.ShellAction)).catch(refusal),
    },
    needsApproval: async (context, action, id) =>
      (await checker.needsPause(toolCall(action, id))) ?? given.needsApproval(context, action, id),
  });
}

function checkPatches(given: sdk.ApplyPatchTool, checker: Checker): sdk.ApplyPatchTool {
  const toolCall = (args: unknown, id?: string): ToolCall => ({
    tool: given.name,
    declaration: declarationOf(given),
    args,
    id,
  });
  const edit =
    (method: keyof sdk.Editor) =>
    async (operation: sdk.ApplyPatchOperation, context?: Parameters<sdk.Editor["createFile"]>[1]) => {
      try {
        const { result } = await checker.run(toolCall(operation), async (args) => {
          const result = await given.editor[method](args as never, context);
          return { result, isError: result?.status === "failed" };
        });
        return result;
      } catch (error) {
        return { status: "failed" as const, output: JSON.stringify(notRun(error)) };
      }
    };
  return copyWith(given, {
    editor: { createFile: edit("createFile"), updateFile: edit("updateFile"), deleteFile: edit("deleteFile") },
    needsApproval: async (context, operation, id) =>
      (await checker.needsPause(toolCall(operation, id))) ?? given.needsApproval(context, operation, id),
  });
}

function parseInput(input: string): unknown {
  try {
    return JSON.parse(input);
  } catch {
    throw new ArgumentError("the arguments are not JSON");
  }
}

/** Delegating counts as a read, since the other agent's calls are checked. */
function declarationFor(given: FunctionTool): Declaration | undefined {
  return declarationOf(given) ?? (subAgents.has(given.invoke) ? readOnly() : undefined);
}

function handoffTargets(agent: Agent): Agent[] {
  return agent.handoffs.map((each) => (each instanceof sdk.Handoff ? each.agent : each) as Agent);
}

function describe(given: sdk.Tool): FoundTool[] {
  if (given.type === "shell" || given.type === "apply_patch")
    return [{ name: given.name, declaration: declarationOf(given) }];
  if (given.type !== "function") return [];
  const name = guardedAs(toolOptions.get(given.invoke)?.execute) ?? given.name;
  return [{ name, declaration: declarationFor(given as FunctionTool), inputSchema: given.parameters }];
}
