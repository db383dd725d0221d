// The Vercel AI SDK: `new ToolLoopAgent(guard({ ... }))`, and `applyAnswers(messages)` before resuming.
import { types } from "node:util";

import { asSchema, jsonSchema, type ModelMessage, type Tool, type ToolApprovalStatus, type ToolSet } from "ai";

import {
  type AdapterOptions,
  approvalsOf,
  AT_THE_PROVIDER,
  Checker,
  isNotRun,
  NOT_RUN_HERE,
  notRun,
  type ToolCall,
} from "./adapter.js";
import { declarationOf, declared, guardedAs, readOnly } from "./declaration.js";
import { ArgumentError } from "./errors.js";
import { type FoundTool, guardedAgents } from "./manifest.js";
import type { Approval } from "./types.js";

export type { AdapterOptions };

type Execute = NonNullable<Tool["execute"]>;
type Status = ToolApprovalStatus | PromiseLike<ToolApprovalStatus>;
type ApproveAny = (options: { toolCall: { toolName: string; toolCallId: string; input: unknown } }) => Status;
type ApproveOne = (
  input: unknown,
  options: { toolCallId: string; messages: ModelMessage[]; toolContext: unknown },
) => Status;

interface Settings {
  id?: string;
  tools?: ToolSet;
  toolApproval?: ApproveAny | Record<string, ToolApprovalStatus | ApproveOne>;
  prepareCall?: (settings: Settings) => Settings | undefined | PromiseLike<Settings | undefined>;
}

/** The tool behind each checked one, so that guarding twice checks once. */
const originals = new WeakMap<Execute, Execute>();
const subAgents = new WeakMap<Execute, object>();

/**
 * Returns the settings of a `ToolLoopAgent`, `generateText` or `streamText` with every tool checked. A held call stops
 * the run with an approval request. A tool that cannot be checked is a `TypeError`, unless `unchecked` names it.
 */
export function guard<Given extends { tools?: ToolSet }>(settings: Given, options: AdapterOptions = {}): Given {
  if ("generate" in settings || !settings.tools) {
    throw new TypeError("guard takes settings that have `tools`, as in new ToolLoopAgent(guard({ model, tools }))");
  }
  const { id, prepareCall } = settings as Settings;
  const checker = new Checker(id, options);
  const guarded = guardSettings(settings, checker);
  if (prepareCall) guarded.prepareCall = async (call) => guardSettings((await prepareCall(call)) ?? call, checker);
  return guarded as Given;
}

/** A tool that gives a task to a guarded agent. It counts as a read, since that agent's own calls are checked. */
export function asTool(
  agent: {
    tools: ToolSet;
    generate(options: { prompt: string; abortSignal?: AbortSignal }): PromiseLike<{ text: string }>;
  },
  description: string,
): Tool<{ prompt: string }, string> {
  if (!guardedAgents.has(agent.tools)) throw new TypeError("asTool takes an agent whose settings went through guard");
  const execute = async (
    { prompt }: { prompt: unknown },
    { abortSignal }: { abortSignal?: AbortSignal },
  ): Promise<string> => {
    if (typeof prompt !== "string") throw new ArgumentError("`prompt` must be text");
    return (await agent.generate({ prompt, abortSignal })).text;
  };
  subAgents.set(execute, agent);
  const inputSchema = jsonSchema<{ prompt: string }>({
    type: "object",
    properties: { prompt: { type: "string" } },
    required: ["prompt"],
    additionalProperties: false,
  });
  return declared(readOnly(), { description, inputSchema, execute });
}

/**
 * Resolves with the approvals that a stopped run still waits for. If there are none, it has appended to `messages` what
 * lets the run go on: the SDK takes all of a step's answers at once.
 */
export async function applyAnswers(
  messages: ModelMessage[],
  options: Pick<AdapterOptions, "client"> = {},
): Promise<Approval[]> {
  const parts = messages.flatMap((message) => (typeof message.content === "string" ? [] : [...message.content]));
  const answered = new Set(
    parts.filter((part) => part.type === "tool-approval-response").map((part) => part.approvalId),
  );
  const requests = parts
    .filter((part) => part.type === "tool-approval-request")
    .filter((part) => !answered.has(part.approvalId));
  const approvals = await approvalsOf(
    requests.map((request) => request.toolCallId),
    options,
  );
  const pending = [...approvals.values()].filter((approval) => approval.state === "pending");
  // Even a rejected call goes on to its check, which tells the model why it did not run.
  const responses = requests
    .filter((request) => approvals.has(request.toolCallId))
    .map(({ approvalId }) => ({ type: "tool-approval-response" as const, approvalId, approved: true }));
  if (pending.length || !responses.length) return pending;
  // The SDK reads answers from the last message alone, where the host may have put its own.
  const last = messages.at(-1);
  if (last?.role === "tool") messages[messages.length - 1] = { ...last, content: [...last.content, ...responses] };
  else messages.push({ role: "tool", content: responses });
  return pending;
}

function guardSettings(settings: Settings, checker: Checker): Settings {
  const given = Object.entries(settings.tools ?? {}) as [string, Tool][];
  const tools = Object.fromEntries(given.map(([name, tool]) => [name, checked(name, tool, checker)]));
  guardedAgents.set(tools, async () => ({
    tools: await Promise.all(given.filter(([, tool]) => tool.execute).map(([name, tool]) => describe(name, tool))),
    agents: given.flatMap(([, tool]) => (tool.execute && subAgents.get(original(tool.execute))) ?? []),
  }));
  return { ...settings, tools, toolApproval: approvalStep(new Map(given), settings.toolApproval, checker) };
}

function checked(name: string, tool: Tool, checker: Checker): Tool {
  const why = whyUncheckable(tool);
  if (why || !tool.execute) {
    checker.requireAccepted(name, why ?? NOT_RUN_HERE);
    return tool;
  }
  const inner = original(tool.execute);

  const once: Execute = (input, options) =>
    checker
      .run(toolCall(name, tool, input, options.toolCallId), (args) => lastOf(inner.call(tool, args, options)))
      .catch(notRun);

  const streaming: Execute = async function* (input, options) {
    try {
      const { call, permit } = await checker.check(toolCall(name, tool, input, options.toolCallId));
      yield* checker.gate.stream(
        call.context,
        permit,
        () => inner.call(tool, call.arguments, options) as AsyncIterable<unknown>,
      );
    } catch (error) {
      yield notRun(error);
    }
  };

  const execute = types.isGeneratorFunction(inner) ? streaming : once;
  originals.set(execute, inner);
  const { toModelOutput } = tool;
  if (!toModelOutput) return { ...tool, execute };
  return {
    ...tool,
    execute,
    toModelOutput: (result) =>
      isNotRun(result.output) ? { type: "json", value: result.output } : toModelOutput(result),
  };
}

function whyUncheckable(tool: Tool): string | undefined {
  if (tool.type === "provider" && tool.isProviderExecuted) return AT_THE_PROVIDER;
  return "experimental_toolCaller" in tool ? "calls other tools, and gets its `execute` from the SDK" : undefined;
}

/** The SDK tells a stream by what `execute` returns at once, which is before the check has answered. */
async function lastOf(result: unknown): Promise<unknown> {
  if (!(Symbol.asyncIterator in Object(result))) return result;
  let last: unknown;
  for await (last of result as AsyncIterable<unknown>);
  return last;
}

/** Adds Sayso's pauses to the host's own `toolApproval`, in whichever form that has. */
function approvalStep(
  tools: Map<string, Tool>,
  own: Settings["toolApproval"],
  checker: Checker,
): Settings["toolApproval"] {
  async function decide(
    name: string,
    input: unknown,
    id: string,
    status: ToolApprovalStatus,
  ): Promise<ToolApprovalStatus> {
    const tool = tools.get(name);
    const type = typeof status === "object" ? status.type : status;
    if (!tool?.execute || type === "denied") return status;
    const pauses = await checker.needsPause(toolCall(name, tool, input, id));
    if (pauses === undefined) return status;
    return pauses ? "user-approval" : "not-applicable";
  }

  if (typeof own === "function") {
    return async (options) =>
      decide(options.toolCall.toolName, options.toolCall.input, options.toolCall.toolCallId, await own(options));
  }
  const steps = [...tools].map(([name, tool]): [string, ApproveOne] => {
    const setting = (own && Object.hasOwn(own, name) ? own[name] : undefined) ?? toolsOwnSetting(tool);
    return [
      name,
      async (input, options) =>
        decide(
          name,
          input,
          options.toolCallId,
          typeof setting === "function" ? await setting(input, options) : setting,
        ),
    ];
  });
  return Object.fromEntries(steps);
}

/** The SDK ignores a tool's `needsApproval` once `toolApproval` names the tool. */
function toolsOwnSetting({
  needsApproval,
}: {
  needsApproval?: boolean | ((input: unknown, options: never) => unknown);
}): ApproveOne {
  return async (input, { toolCallId, messages, toolContext: context }) => {
    const needed =
      typeof needsApproval === "function"
        ? await needsApproval(input, { toolCallId, messages, context } as never)
        : needsApproval;
    return needed ? "user-approval" : undefined;
  };
}

function original(execute: Execute): Execute {
  return originals.get(execute) ?? execute;
}

function identify(name: string, tool: Tool): Pick<ToolCall, "tool" | "declaration"> {
  const execute = tool.execute && original(tool.execute);
  return { tool: guardedAs(execute) ?? name, declaration: declarationOf(tool) ?? declarationOf(execute) };
}

function toolCall(name: string, tool: Tool, args: unknown, id: string): ToolCall {
  return { ...identify(name, tool), args, id };
}

async function describe(key: string, tool: Tool): Promise<FoundTool> {
  const { tool: name, declaration } = identify(key, tool);
  return { name, declaration, inputSchema: await asSchema(tool.inputSchema).jsonSchema };
}
