import asyncio
from typing import Any

from google.adk.agents import LlmAgent
from google.adk.apps import App
from google.adk.models import BaseLlm, LlmResponse
from google.adk.runners import InMemoryRunner
from google.adk.tools import FunctionTool
from google.adk.tools.agent_tool import AgentTool
from google.genai.types import Content, FunctionCall, FunctionResponse, Part

from hosts import Host
from sayso.adk import SaysoPlugin


class Model(BaseLlm):
    model: str = "scripted"
    script: Any

    async def generate_content_async(self, llm_request, stream=False):
        results = []
        for content in llm_request.contents:
            for part in content.parts:
                if part.function_response:
                    results += part.function_response.response.values()
                elif content.role == "user":
                    results = []
        parts = [Part(function_call=FunctionCall(name=name, args=args)) for _, name, args in self.script.next(results)]
        yield LlmResponse(content=Content(role="model", parts=parts or [Part(text=self.script.answer)]))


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

    def serve(self, agent):
        app = App(name="ops", root_agent=agent, plugins=[SaysoPlugin()] if self.guarded else [])
        self.runner = InMemoryRunner(app=app)
        self.session = asyncio.run(self.runner.session_service.create_session(app_name="ops", user_id="user"))

    def send(self, *parts):
        message = Content(role="user", parts=list(parts))
        self.events = list(self.runner.run(user_id="user", session_id=self.session.id, new_message=message))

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
