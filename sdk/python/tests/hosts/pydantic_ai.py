import asyncio
import json
from types import SimpleNamespace

from pydantic_ai import Agent, DeferredToolRequests, RunContext, Tool, ToolApproved
from pydantic_ai.capabilities import NativeTool
from pydantic_ai.messages import ModelResponse, TextPart, ToolCallPart
from pydantic_ai.models.function import DeltaToolCall, FunctionModel
from pydantic_ai.native_tools import WebSearchTool

from hosts import Host
from sayso import read_only
from sayso.pydantic_ai import SaysoCapability, delegate


def model(script):
    def respond(messages, info):
        parts = [part for message in messages for part in message.parts]
        results = [part.content for part in parts if part.part_kind in ("tool-return", "retry-prompt")]
        calls = [ToolCallPart(name, args, call_id) for call_id, name, args in script.next(results)]
        return ModelResponse(calls or [TextPart(script.answer)])

    async def stream(messages, info):
        for index, part in enumerate(respond(messages, info).parts):
            if isinstance(part, TextPart):
                yield part.content
            else:
                text = part.args_as_json_str()
                yield {index: DeltaToolCall(part.tool_name, text[:5], tool_call_id=part.tool_call_id)}
                yield {index: DeltaToolCall(json_args=text[5:])}

    return FunctionModel(respond, stream_function=stream)


class PydanticAi(Host):
    def build(self):
        tools = [Tool(tool, requires_approval=self.own_approval) for tool in self.tools]
        self.agent = inner = self.make("worker", self.script, tools=tools)

        @read_only
        async def worker(ctx: RunContext, request: str) -> str:
            return await delegate(ctx, inner, request)

        if self.nested:
            self.agent = self.make("root", self.root_script, tools=[worker])

    def add_providers_tool(self, **options):
        capabilities = [SaysoCapability(**options), NativeTool(WebSearchTool())]
        self.agent = Agent(model(self.script), tools=self.tools, capabilities=capabilities)

    @property
    def held_ids(self):
        metadata = self.result.output.metadata.values() if self.paused else ()
        return [approval_id for each in metadata for approval_id in each["approval_ids"]]

    def make(self, name, script, capabilities=(), **options):
        capabilities = [*([SaysoCapability(self.client)] if self.guarded else []), *capabilities]
        output = [str, DeferredToolRequests]
        return Agent(model(script), name=name, capabilities=capabilities, output_type=output, **options)

    def run(self, *prompt, **options):
        self.result = asyncio.run(self.agent.run(*prompt, **options))
        self.paused = isinstance(self.result.output, DeferredToolRequests)

    def start(self):
        self.run("go")

    def resume(self):
        requests = self.result.output
        edited = {
            call.tool_call_id: ToolApproved(override_args=call.args_as_dict() | self.edits)
            for call in requests.approvals
            if self.edits
        }
        metadata = json.loads(json.dumps(requests.metadata))  # As a host would store it.
        results = requests.build_results(approvals=edited, approve_all=True, metadata=metadata)
        self.run(message_history=self.result.all_messages(), deferred_tool_results=results)

    force = resume


class StreamingPydanticAi(PydanticAi):
    def run(self, *prompt, **options):
        async def read():
            async with self.agent.run_stream(*prompt, **options) as stream:
                return SimpleNamespace(output=await stream.get_output(), all_messages=stream.all_messages)

        self.result = asyncio.run(read())
        self.paused = isinstance(self.result.output, DeferredToolRequests)
