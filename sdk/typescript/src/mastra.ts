// Mastra: `guard(new Agent({ ... }))`, and `agent.resumeGenerate({}, { runId })` to resume.
import { Agent } from "@mastra/core/agent";
import { MastraError } from "@mastra/core/error";
import { standardSchemaToJSONSchema, toStandardSchema } from "@mastra/core/schema";
import { isProviderDefinedTool, isValidationError } from "@mastra/core/tools";

import {
  type AdapterOptions,
  AT_THE_PROVIDER,
  canPause,
  Checker,
  copyWith,
  isNotRun,
  NOT_RUN_HERE,
  notRun,
  requireMethods,
} from "./adapter.js";
import { type Declaration, declarationOf, readOnly } from "./declaration.js";
import { ArgumentError, isObstacle, SaysoError } from "./errors.js";
import { snapshot } from "./json.js";
import { type FoundTool, guardedAgents } from "./manifest.js";
import type { Arguments, NotRun } from "./types.js";

export type { AdapterOptions };

/** The `suspendPayload` of a held call. */
export type Held = Extract<NotRun, { status: "held" }> & { tool: string; tool_call_id: string | undefined };

interface ExecuteOptions {
  toolCallId?: string;
  suspend?: (payload: unknown, options?: object) => Promise<unknown>;
  suspendedToolRunId?: string;
  suspendPayload?: Partial<Held>;
  resumeData?: unknown;
}

/** A tool as an agent runs it. */
interface Tool {
  id?: string;
  inputSchema?: unknown;
  execute?: (args: unknown, options: ExecuteOptions) => unknown;
  validateInput?: (args: unknown) => { data?: unknown; error?: unknown };
  toModelOutput?: (output: unknown) => unknown;
}

type Tools = Record<string, Tool>;

interface Sources {
  requestContext?: NonNullable<Parameters<Agent["listTools"]>[0]>["requestContext"];
  toolsets?: Record<string, Tools>;
}

/** Mastra's public hooks can be replaced for one run, and cannot pause a call, so these private methods are wrapped. */
interface Internals {
  /** Gathers the tools from every source, as a run starts or resumes. */
  convertTools: (sources: Sources) => Promise<Tools>;
  listResolvedInputProcessors: (...args: unknown[]) => Promise<unknown[]>;
  __fork: () => Agent;
}

requireMethods(Agent, "convertTools", "listResolvedInputProcessors", "__fork");

const checks = new WeakSet<object>();

/**
 * Checks the tools of an agent and of its sub-agents. It changes the agents, and returns the first. A held call suspends
 * the run. A tool that cannot be checked fails the run before the model is called, unless `unchecked` names it.
 */
export function guard<Given extends Pick<Agent, "id" | "listAgents">>(
  given: Given,
  options: AdapterOptions = {},
): Given {
  if (!(given instanceof Agent)) throw new TypeError("guard takes an Agent of the installed @mastra/core");
  if (guardedAgents.has(given)) return given;
  const agent = given as Agent;
  const checker = new Checker(agent.id, options);
  const internals = given as unknown as Internals;
  const { convertTools, listResolvedInputProcessors, __fork } = internals;

  internals.convertTools = async (sources) => {
    const origins = await originsOf(agent, sources, options);
    const tools = Object.entries(await convertTools.call(agent, sources)).map(([name, tool]) => {
      // A later source, such as a workspace, may have taken the name over.
      const origin = origins.get(name);
      return [name, checked(name, tool, origin && (origin.id ?? tool.id) === tool.id ? origin : {}, checker)] as const;
    });
    return Object.fromEntries(tools);
  };

  // Input processors can add tools before each step, so this one comes after them.
  const lastProcessor = {
    id: "sayso",
    processInputStep({ tools = {} }: { tools?: Tools }) {
      const added = Object.entries(tools).filter(([, tool]) => !(tool.execute && checks.has(tool.execute)));
      const replaced = added.map(
        ([name, tool]) => [name, checked(name, tool, { declaration: declarationOf(tool) }, checker)] as const,
      );
      return replaced.length ? { tools: { ...tools, ...Object.fromEntries(replaced) } } : undefined;
    },
  };
  internals.listResolvedInputProcessors = async (...args) => [
    ...(await listResolvedInputProcessors.apply(agent, args)),
    lastProcessor,
  ];
  internals.__fork = () => guard(__fork.call(agent), options);

  guardedAgents.set(agent, async () => {
    const origins = [...(await originsOf(agent, {}, options))].filter(([, origin]) => !origin.isUncheckable);
    return {
      tools: origins.map(([name, origin]) => describe(name, origin)),
      agents: Object.values(await agent.listAgents()),
    };
  });
  return given;
}

/** What is known of a tool before Mastra converts it. */
interface Origin {
  id?: string | undefined;
  declaration?: Declaration | undefined;
  inputSchema?: unknown;
  isUncheckable?: boolean;
  relaysPauses?: boolean;
}

/** By the name that the model sees, in Mastra's order. It also guards the sub-agents, which may differ for each run. */
async function originsOf(
  agent: Agent,
  { requestContext, toolsets = {} }: Sources,
  options: AdapterOptions,
): Promise<Map<string, Origin>> {
  const origins = new Map<string, Origin>();
  for (const tools of [(await agent.listTools({ requestContext })) as Tools, ...Object.values(toolsets)]) {
    for (const [name, tool] of Object.entries(tools)) {
      origins.set(name, {
        id: tool.id,
        declaration: declarationOf(tool),
        inputSchema: tool.inputSchema,
        isUncheckable: !tool.execute,
      });
    }
  }
  for (const [key, subAgent] of Object.entries(await agent.listAgents({ requestContext }))) {
    const isLocal = subAgent instanceof Agent;
    if (isLocal) guard(subAgent, options);
    // Delegating counts as a read where the other agent's calls are checked.
    const declaration = declarationOf(subAgent) ?? (isLocal ? readOnly() : undefined);
    origins.set(`agent-${key}`, { id: `agent-${key}`, declaration, relaysPauses: isLocal });
  }
  for (const [key, workflow] of Object.entries(await agent.listWorkflows({ requestContext }))) {
    origins.set(`workflow-${key}`, { id: `workflow-${key}`, declaration: declarationOf(workflow) });
  }
  return origins;
}

function checked(name: string, tool: Tool, { declaration, relaysPauses }: Origin, checker: Checker): Tool {
  const { execute: inner, toModelOutput } = tool;
  if (!inner) {
    checker.requireAccepted(name, isProviderDefinedTool(tool) ? AT_THE_PROVIDER : NOT_RUN_HERE);
    return tool;
  }

  const execute = async (input: unknown, given: ExecuteOptions): Promise<unknown> => {
    const { toolCallId: id, suspend, suspendPayload } = given;
    const paused =
      suspendPayload?.status === "held" && suspendPayload.tool === name && suspendPayload.tool_call_id === id
        ? (suspendPayload as Held)
        : undefined;
    // The tool has not started, so it must not think that it is resuming.
    const options = paused ? { ...given, resumeData: undefined, suspendPayload: undefined } : given;
    let started = false;
    let thrown: unknown;
    try {
      const { data = input, error } = tool.validateInput?.(structuredClone(input)) ?? {};
      if (error) throw new ArgumentError(isValidationError(error) ? error.message : "the arguments are not valid");
      if (paused && (given.resumeData as { approved?: unknown } | undefined)?.approved === false) {
        await checker.gate.connection.call("ApprovalService/CancelApproval", { approvalId: paused.approval_id });
      }
      const resumes = options.resumeData != null && !relaysPauses;
      if (resumes) requireStable(tool, data);
      // The model can write `resumeData` too, so it is an argument like any other.
      const args = resumes ? { ...(data as Arguments), resumeData: options.resumeData } : data;
      let output: unknown;
      await checker.run(
        { tool: name, declaration, args, id, relaysPauses, pausedFor: paused?.approval_id },
        async () => {
          started = true;
          try {
            output = await inner.call(tool, resumes ? data : input, options);
          } catch (error) {
            thrown = error;
            // The audit names the tool's own error, which Mastra has wrapped.
            throw error instanceof MastraError ? (error.cause ?? error) : error;
          }
          return isValidationError(output) ? { status: "error" } : output;
        },
      );
      return output;
    } catch (error) {
      if (thrown && !(error instanceof SaysoError)) throw thrown as Error;
      const result = notRun(error);
      if (started || !suspend || !canPause()) return result;
      if (result.status === "held") return suspend({ ...result, tool: name, tool_call_id: id });
      if (!suspendPayload || !isObstacle(error)) return result;
      // An outage or an expired token does not use a pause up, be it this call's or that of a sub-agent's.
      return suspend(
        suspendPayload,
        relaysPauses ? { runId: given.suspendedToolRunId, isAgentSuspend: true } : undefined,
      );
    }
  };

  checks.add(execute);
  if (!toModelOutput) return copyWith(tool, { execute });
  return copyWith(tool, {
    execute,
    toModelOutput: (output) => (isNotRun(output) ? { type: "json", value: output } : toModelOutput(output)),
  });
}

/** With `resumeData`, Mastra validates some tools' arguments and not others'. So either way must give the same. */
function requireStable(tool: Tool, data: unknown): void {
  const again = tool.validateInput?.(structuredClone(data)) ?? { data };
  if (again.error || snapshot(again.data).json !== snapshot(data).json) {
    throw new ArgumentError("a tool whose schema changes its arguments cannot be given `resumeData`");
  }
}

function describe(name: string, { declaration, inputSchema }: Origin): FoundTool {
  const schema =
    inputSchema &&
    standardSchemaToJSONSchema(toStandardSchema(inputSchema as Parameters<typeof toStandardSchema>[0]), {
      io: "input",
    });
  return { name, declaration, inputSchema: schema };
}
