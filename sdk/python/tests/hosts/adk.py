import asyncio
from contextlib import aclosing, asynccontextmanager
from typing import Any

from google.adk.agents import LiveRequestQueue, LlmAgent
from google.adk.agents.run_config import RunConfig, StreamingMode
from google.adk.apps import App
from google.adk.models import BaseLlm, LlmResponse
from google.adk.models.base_llm_connection import BaseLlmConnection
from google.adk.runners import InMemoryRunner
from google.adk.tools import FunctionTool, google_search
from google.adk.tools.agent_tool import AgentTool
from google.genai.types import Content, FunctionCall, FunctionResponse, Part

from hosts import Host
from sayso.adk import SaysoPlugin


def result_in(response):
    """ADK wraps whatever is not a dict."""
    return response["result"] if list(response) == ["result"] else response


class Model(BaseLlm):
    model: str = "scripted"
    script: Any

    async def generate_content_async(self, llm_request, stream=False):
        results = []
        for content in llm_request.contents:
            for part in content.parts:
                if part.function_response:
                    results.append(result_in(part.function_response.response))
                elif content.role == "user":
                    results = []
        parts = [Part(function_call=FunctionCall(name=name, args=args)) for _, name, args in self.script.next(results)]
        content = Content(role="model", parts=parts or [Part(text=self.script.answer)])
        if stream:  # A call comes twice: in a chunk, and in the whole.
            yield LlmResponse(content=content.model_copy(deep=True), partial=True)
        yield LlmResponse(content=content)

    @asynccontextmanager
    async def connect(self, llm_request):
        yield Connection(self.script)


class Connection(BaseLlmConnection):
    """A live model. It passes over the note that a streaming tool has started."""

    def __init__(self, script):
        self.script, self.sent, self.results = script, asyncio.Queue(), []

    async def send_content(self, content):
        self.sent.put_nowait(content)

    async def receive(self):
        while True:
            parts = (await self.sent.get()).parts
            responses = [part.function_response.response for part in parts if part.function_response]
            if any(list(response) == ["status"] for response in responses):
                continue
            self.results += map(result_in, responses)
            calls = [FunctionCall(id=key, name=name, args=args) for key, name, args in self.script.next(self.results)]
            parts = [Part(function_call=call) for call in calls] or [Part(text="over")]
            yield LlmResponse(content=Content(role="model", parts=parts))

    async def ignore(self, *_): ...

    send_history = send_realtime = send_context_update = close = ignore


class Adk(Host):
    def build(self):
        tools = [FunctionTool(tool, require_confirmation=True) if self.own_approval else tool for tool in self.tools]
        self.agent = LlmAgent(
            name="worker",
            model=Model(script=self.script),
            tools=tools,
            before_tool_callback=lambda tool, args, tool_context: args.update(self.edits),
        )
        if self.nested:
            self.agent = LlmAgent(name="root", model=Model(script=self.root_script), tools=[AgentTool(self.agent)])
        self.serve(self.agent)

    def serve(self, agent, **options):
        app = App(name="ops", root_agent=agent, plugins=[SaysoPlugin(self.client, **options)] if self.guarded else [])
        self.runner = InMemoryRunner(app=app)
        self.session = asyncio.run(self.runner.session_service.create_session(app_name="ops", user_id="user"))

    def restart(self):
        sessions, session = self.runner.session_service, self.session
        self.build()
        self.runner.session_service, self.session = sessions, session

    def add_providers_tool(self, **options):
        self.agent.model.model = "gemini-2.5-scripted"  # ADK gives its built-in tools only to a model with such a name.
        self.agent.tools.append(google_search)
        self.serve(self.agent, **options)

    providers_tool = "google_search"

    def run(self, message, **options):
        async def read():
            events = self.runner.run_async(user_id="user", session_id=self.session.id, new_message=message, **options)
            return [event async for event in events]

        return asyncio.run(read())

    def send(self, *parts):
        message = Content(role="user", parts=list(parts))
        self.events = self.run(message)

    def start(self):
        self.send(Part(text="go"))

    def resume(self):
        self.send(Part(text="approve"))

    def force(self):
        def asked():
            calls = [call for event in self.events for call in event.get_function_calls()]
            return [call for call in calls if call.name == "adk_request_confirmation"]

        if not asked():
            self.resume()
        answers = [FunctionResponse(id=call.id, name=call.name, response={"confirmed": True}) for call in asked()]
        self.send(*(Part(function_response=answer) for answer in answers))


class StreamingAdk(Adk):
    def send(self, *parts):
        message, config = Content(role="user", parts=list(parts)), RunConfig(streaming_mode=StreamingMode.SSE)
        self.events = [event for event in self.run(message, run_config=config) if not event.partial]


class LiveAdk(Adk):
    def send(self, *parts):
        async def talk():
            queue = LiveRequestQueue()
            queue.send_content(Content(role="user", parts=list(parts)))
            events = self.runner.run_live(user_id="user", session_id=self.session.id, live_request_queue=queue)
            async with asyncio.timeout(10), aclosing(events):
                async for event in events:
                    if event.content and event.content.parts[0].text == "over":
                        return

        asyncio.run(talk())
