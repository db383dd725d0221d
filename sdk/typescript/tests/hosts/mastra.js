import { Agent } from "@mastra/core/agent";
import { Mastra } from "@mastra/core/mastra";
import { InMemoryStore } from "@mastra/core/storage";
import { createTool } from "@mastra/core/tools";
import { declared } from "sayso";
import { guard } from "sayso/mastra";

import { call, languageModel, Script } from "./script.js";

const HOSTED = { type: "provider", id: "openai.web_search", args: {} };

export function mastraTools(tools, requireApproval) {
  const made = tools.map(({ name, declaration, schema, execute, extra }) => {
    const each = createTool({ id: name, description: name, inputSchema: schema, execute, requireApproval, ...extra });
    return [name, declaration ? declared(declaration, each) : each];
  });
  return Object.fromEntries(made);
}

export class MastraHost {
  storage = new InMemoryStore();

  constructor(script, setup) {
    this.script = script;
    this.setup = setup;
    this.rebuild();
  }

  rebuild() {
    const { nested, ownApproval, hosted, options, settings } = this.setup;
    const tools = { ...mastraTools(this.setup.tools, ownApproval), ...(hosted && { web_search: HOSTED }) };
    const agent = (id, script, more) =>
      new Agent({ id, name: id, instructions: "Work.", model: languageModel(script), ...more });
    const worker = agent("worker", this.script, { tools, ...settings });
    const root = nested
      ? agent("root", new Script([call("agent-worker", { prompt: "Go." })]), { agents: { worker } })
      : worker;
    this.agent = new Mastra({ agents: { root: guard(root, options) }, storage: this.storage, logger: false }).getAgent(
      "root",
    );
  }

  start(options) {
    return this.settle(this.agent[this.setup.streaming ? "stream" : "generate"]("Go.", options));
  }

  async settle(running) {
    this.result = await (this.setup.streaming ? (await running).getFullOutput() : running);
    this.paused = this.result.finishReason === "suspended";
  }

  resume() {
    return this.settle(
      this.agent[this.setup.streaming ? "resumeStream" : "resumeGenerate"]({}, { runId: this.result.runId }),
    );
  }

  async force() {
    const { runId } = this.result;
    // The first answers the tool's own question, and the second tries to answer Sayso's.
    await this.settle(this.agent.approveToolCallGenerate({ runId }));
    await this.settle(this.agent.approveToolCallGenerate({ runId }));
  }

  heldIds() {
    return [this.result.suspendPayload.suspendPayload.approval_id];
  }
}
