import asyncio
from typing import Any

from langchain.agents import create_agent
from langchain.agents.middleware import AgentMiddleware, HumanInTheLoopMiddleware
from langchain_core.language_models import BaseChatModel
from langchain_core.messages import AIMessage
from langchain_core.outputs import ChatGeneration, ChatResult
from langgraph.checkpoint.memory import InMemorySaver
from langgraph.types import Command

from hosts import Host
from sayso import read_only
from sayso.langchain import SaysoMiddleware

CONFIG = {"configurable": {"thread_id": "graph-1"}}


class Model(BaseChatModel):
    script: Any

    @property
    def _llm_type(self):
        return "scripted"

    def bind_tools(self, tools, **options):
        return self

    def _generate(self, messages, stop=None, run_manager=None, **options):
        last_said = max(index for index, message in enumerate(messages) if message.type == "human")
        results = [message.artifact or message.content for message in messages[last_said:] if message.type == "tool"]
        calls = [{"id": call_id, "name": name, "args": args} for call_id, name, args in self.script.next(results)]
        message = AIMessage("" if calls else self.script.answer, tool_calls=calls)
        return ChatResult(generations=[ChatGeneration(message=message)])


class Editor(AgentMiddleware):
    def __init__(self, edits):
        self.edits = edits

    def wrap_tool_call(self, request, handler):
        edited = request.tool_call | {"args": request.tool_call["args"] | self.edits}
        return handler(request.override(tool_call=edited))

    async def awrap_tool_call(self, request, handler):
        return await self.wrap_tool_call(request, handler)


class LangChain(Host):
    def build(self, checkpointer=InMemorySaver, **options):
        guard = [SaysoMiddleware(self.client)] if self.guarded else []
        own = [HumanInTheLoopMiddleware({tool.__name__: True for tool in self.tools})] if self.own_approval else []
        self.saver = checkpointer()
        self.agent = create_agent(
            Model(script=self.script),
            self.tools,
            name="worker",
            middleware=[*own, *guard, Editor(self.edits)],
            checkpointer=None if self.nested else self.saver,
            **({} if self.nested else options),
        )
        if self.nested:
            model, tools = Model(script=self.root_script), [self.delegating_to(self.agent)]
            self.agent = create_agent(model, tools, name="root", middleware=guard, checkpointer=self.saver, **options)

    def restart(self):
        saver = self.saver
        self.build(checkpointer=lambda: saver)

    def add_providers_tool(self, **options):
        tools = [*self.tools, {"type": "web_search"}]
        self.agent = create_agent(Model(script=self.script), tools, middleware=[SaysoMiddleware(**options)])

    @property
    def held_ids(self):
        return [each.value["approval_id"] for each in self.interrupts if each.value["status"] == "held"]

    def delegating_to(self, agent):
        @read_only
        def worker(request: str) -> str:
            """Delegates."""
            return agent.invoke({"messages": [request]})["messages"][-1].content

        return worker

    def invoke(self, value, **options):
        return self.agent.invoke(value, CONFIG, **options)

    def send(self, value):
        self.interrupts = self.invoke(value).get("__interrupt__", [])
        self.paused = bool(self.interrupts)

    def start(self):
        self.send({"messages": ["go"]})

    def resume(self):
        self.send(Command(resume={interrupt.id: True for interrupt in self.interrupts}))

    def force(self):
        self.send(Command(resume={"decisions": [{"type": "approve"}]}))


class AsyncLangChain(LangChain):
    def delegating_to(self, agent):
        @read_only
        async def worker(request: str) -> str:
            """Delegates."""
            return (await agent.ainvoke({"messages": [request]}))["messages"][-1].content

        return worker

    def invoke(self, value, **options):
        return asyncio.run(self.agent.ainvoke(value, CONFIG, **options))


class StreamingLangChain(LangChain):
    def invoke(self, value):
        return interrupts_in(self.agent.stream(value, CONFIG, stream_mode=["messages", "updates"]))


class AsyncStreamingLangChain(AsyncLangChain):
    def invoke(self, value):
        async def read():
            return [chunk async for chunk in self.agent.astream(value, CONFIG, stream_mode=["messages", "updates"])]

        return interrupts_in(asyncio.run(read()))


def interrupts_in(chunks):
    updates = [chunk for mode, chunk in chunks if mode == "updates"]
    return {"__interrupt__": [each for update in updates for each in update.get("__interrupt__", ())]}
