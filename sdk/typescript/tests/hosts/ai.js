import { tool, ToolLoopAgent } from "ai";
import { declared } from "sayso";
import { applyAnswers, asTool, guard } from "sayso/ai";
import { z } from "zod";

import { call, languageModel, Script } from "./script.js";

const HOSTED = {
  type: "provider",
  id: "openai.web_search",
  isProviderExecuted: true,
  args: {},
  inputSchema: z.object({}),
};

export class AiHost {
  messages = [];

  constructor(script, setup) {
    this.script = script;
    this.setup = setup;
    this.rebuild();
  }

  rebuild() {
    const { tools, nested, ownApproval, hosted, options, settings } = this.setup;
    const made = tools.map(({ name, declaration, schema, execute, extra }) => {
      const each = tool({ inputSchema: schema, execute, ...extra });
      return [name, declaration ? declared(declaration, each) : each];
    });
    const worker = {
      id: "worker",
      model: languageModel(this.script),
      tools: { ...Object.fromEntries(made), ...(hosted && { web_search: HOSTED }) },
      toolApproval: ownApproval ? { delete_topic: "user-approval" } : undefined,
      ...settings,
    };
    this.agent = new ToolLoopAgent(guard(worker, options));
    if (nested) {
      const model = languageModel(new Script([call("worker", { prompt: "Go." })]));
      this.agent = new ToolLoopAgent(
        guard({ id: "root", model, tools: { worker: asTool(this.agent, "Works.") } }, options),
      );
    }
    this.messages = JSON.parse(JSON.stringify(this.messages));
  }

  async start() {
    this.messages.push({ role: "user", content: "Go." });
    await this.run();
  }

  async run() {
    const result = await this.agent[this.setup.streaming ? "stream" : "generate"]({ messages: this.messages });
    this.messages.push(...(await result.responseMessages));
    this.requests = (await result.content).filter((part) => part.type === "tool-approval-request" && !part.isAutomatic);
    this.paused = this.requests.length > 0;
  }

  /** A nested agent cannot pause, so it is asked again. */
  async resume() {
    if (this.setup.nested) await this.start();
    else if (!(await applyAnswers(this.messages)).length) await this.run();
  }

  async force() {
    const content = this.requests.map(({ approvalId }) => ({
      type: "tool-approval-response",
      approvalId,
      approved: true,
    }));
    this.messages.push({ role: "tool", content });
    await this.run();
  }

  async heldIds() {
    return (await applyAnswers([...this.messages])).map((approval) => approval.id);
  }
}
