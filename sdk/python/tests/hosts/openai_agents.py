import asyncio
import json

import agents
from agents import Agent, ModelResponse, Runner, RunState, Usage, WebSearchTool, function_tool
from openai.types.responses import ResponseFunctionToolCall, ResponseOutputMessage, ResponseOutputText

from hosts import Host
from sayso import Client
from sayso.openai_agents import apply_answers, guard

agents.set_trace_processors([])


def function_call(name, arguments, call_id):
    return ResponseFunctionToolCall(type="function_call", id=call_id, call_id=call_id, name=name, arguments=arguments)


def assistant_message(text):
    content = [ResponseOutputText(type="output_text", text=text, annotations=[])]
    return ResponseOutputMessage(type="message", id="message", role="assistant", status="completed", content=content)


class Model(agents.Model):
    def __init__(self, script, spell=json.dumps):
        self.script, self.spell = script, spell

    async def get_response(self, system_instructions, input, *others, **options):
        results = [item["output"] for item in input if item.get("type") == "function_call_output"]
        calls = [function_call(name, self.spell(args), call_id=key) for key, name, args in self.script.next(results)]
        return ModelResponse(calls or [assistant_message(self.script.answer)], Usage(), response_id=None)

    async def stream_response(self, *arguments, **options):
        from agents.testing import ScriptedModel  # The oldest version lacks it.

        response = await self.get_response(*arguments, **options)
        async for event in ScriptedModel([response.output]).stream_response(*arguments, **options):
            yield event


class OpenAiAgents(Host):
    request_parameter = "input"
    on_stream = None

    def build(self):
        tools = [function_tool(tool, needs_approval=self.own_approval) for tool in self.tools]
        self.agent = Agent(name="worker", model=Model(self.script), tools=tools)
        if self.nested:
            tools = [self.agent.as_tool("worker", "Delegates.", on_stream=self.on_stream)]
            self.agent = Agent(name="root", model=Model(self.root_script), tools=tools)
        if self.guarded:
            guard(self.agent, self.client)

    def add_providers_tool(self, **options):
        self.build()
        self.agent.tools.append(WebSearchTool())
        guard(self.agent, **options)

    @property
    def held_ids(self):
        """An interruption has no room for an approval's id, but the approval has the call's."""
        calls = {item.call_id for item in self.interruptions}
        return [approval.id for approval in Client().approvals() if approval.call_id in calls]

    async def result_of(self, value):
        return await Runner.run(self.agent, value)

    async def run(self, value):
        result = await self.result_of(value)
        self.interruptions, self.paused = result.interruptions, bool(result.interruptions)
        self.saved = result.to_state().to_string()

    def start(self):
        asyncio.run(self.run("go"))

    def resume(self):
        asyncio.run(self.go_on(apply_answers))

    def force(self):
        async def approve_all(state):
            for item in state.get_interruptions():
                state.approve(item, always_approve=True)

        asyncio.run(self.go_on(approve_all))

    async def go_on(self, decide):
        """From the saved text and with new agents, as another process would."""
        self.build()
        state = await RunState.from_string(self.agent, self.saved)
        await decide(state)
        await self.run(state)


class StreamingOpenAiAgents(OpenAiAgents):
    def on_stream(self, event):
        """With a listener, a nested agent streams too."""

    async def result_of(self, value):
        result = Runner.run_streamed(self.agent, value)
        async for _ in result.stream_events():
            pass
        return result
