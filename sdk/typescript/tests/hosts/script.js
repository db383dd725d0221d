// A model's behaviour, apart from any framework.
import { randomUUID } from "node:crypto";

export const call = (name, args = {}) => ({ name, args });

/** Makes its calls turn by turn, and then repeats what it heard. It goes by the history alone, so it survives a restart. */
export class Script {
  /** The results in the last request that had any. */
  heard = [];

  /** A turn is a call, a list of calls, or a function from the results so far to a call. */
  constructor(turns) {
    this.turns = turns;
  }

  next(results) {
    if (results.length) this.heard = results;
    let made = 0;
    for (const turn of results.some((result) => result?.status === "held") ? [] : this.turns) {
      if (made === results.length) {
        const calls = [typeof turn === "function" ? turn(results) : turn].flat();
        return { calls: calls.map(({ name, args }) => ({ id: randomUUID(), name, input: JSON.stringify(args) })) };
      }
      made += Array.isArray(turn) ? turn.length : 1;
    }
    return { text: JSON.stringify(results) };
  }
}

/** A model with the AI SDK's interface, which Mastra takes too. */
export function languageModel(script) {
  const usage = { inputTokens: { total: 1 }, outputTokens: { total: 1 } };
  function respond({ prompt }) {
    const turn = prompt.slice(prompt.findLastIndex((message) => message.role === "user"));
    const parts = turn.filter((message) => message.role === "tool").flatMap((message) => message.content);
    const { calls, text } = script.next(parts.map(({ output }) => output.value ?? output));
    const content = calls?.map(({ id, name, input }) => ({ type: "tool-call", toolCallId: id, toolName: name, input }));
    return {
      content: content ?? [{ type: "text", text }],
      finishReason: { unified: calls ? "tool-calls" : "stop" },
      usage,
      warnings: [],
    };
  }
  const chunks = (part) =>
    part.type === "text"
      ? [
          { type: "text-start", id: "1" },
          { type: "text-delta", id: "1", delta: part.text },
          { type: "text-end", id: "1" },
        ]
      : [part];
  return {
    specificationVersion: "v4",
    provider: "script",
    modelId: "script",
    supportedUrls: {},
    doGenerate: async (request) => respond(request),
    async doStream(request) {
      const { content, finishReason } = respond(request);
      return { stream: ReadableStream.from([...content.flatMap(chunks), { type: "finish", finishReason, usage }]) };
    },
  };
}
