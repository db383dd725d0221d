import * as sdk from "@openai/agents";
import { assistantMessage, functionCall, modelResponder, ScriptedModel } from "@openai/agents/testing";
import { applyAnswers, guard, tool } from "sayso/openai-agents";

import { call, Script } from "./script.js";

sdk.setTracingDisabled(true);
sdk.setTraceProcessors([]);

export function model(script, toItem = ({ id, name, input }) => functionCall(name, input, { callId: id })) {
  function respond({ request: { input } }) {
    const items = Array.isArray(input) ? input.filter((item) => /_(result|output)$/.test(item.type)) : [];
    const { calls, text } = script.next(items.map(({ output }) => readBack(output?.text ?? output)));
    return calls?.map(toItem) ?? [assistantMessage(text)];
  }
  return new ScriptedModel(Array.from({ length: 20 }, () => modelResponder(respond)));
}

const readBack = (output) => (typeof output === "string" && output.startsWith("{") ? JSON.parse(output) : output);

export class OpenAiHost {
  constructor(script, setup) {
    this.script = script;
    this.setup = setup;
    this.rebuild();
  }

  rebuild() {
    const { tools, nested, ownApproval, hosted, options, settings, toItem } = this.setup;
    const made = tools.map(({ name, declaration, schema, execute, extra }) => {
      const given = { name, description: name, parameters: schema, execute, needsApproval: ownApproval, ...extra };
      return declaration ? tool(declaration, given) : sdk.tool(given);
    });
    if (hosted) made.push(sdk.webSearchTool());
    this.agent = guard(
      new sdk.Agent({ name: "worker", model: model(this.script, toItem), tools: made, ...settings }),
      options,
    );
    if (nested) {
      const script = new Script([call("worker", { input: "Go." })]);
      this.agent = guard(
        new sdk.Agent({ name: "root", model: model(script), tools: [this.agent.asTool({})] }),
        options,
      );
    }
  }

  start() {
    return this.run("Go.");
  }

  async run(input) {
    const result = await sdk.run(this.agent, input, { stream: this.setup.streaming });
    await result.completed;
    this.saved = result.state.toString();
    this.paused = result.interruptions.length > 0;
  }

  state() {
    return sdk.RunState.fromString(this.agent, this.saved);
  }

  async resume() {
    const state = await this.state();
    await applyAnswers(state);
    await this.run(state);
  }

  async force() {
    const state = await this.state();
    for (const interruption of state.getInterruptions()) state.approve(interruption);
    await this.run(state);
  }

  async heldIds() {
    return (await applyAnswers(await this.state())).map((approval) => approval.id);
  }
}
