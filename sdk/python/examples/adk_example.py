"""A Google ADK agent whose sub-agent's write waits for a typed approval.

    pip install "./sdk/python[adk]"
    python sdk/python/examples/adk_example.py

It needs `sayso` on the PATH or in SAYSO_BIN, and no API key. For a real model, change the line that sets MODEL.
"""

import asyncio
from collections.abc import AsyncGenerator
from datetime import UTC, datetime

from google.adk.agents import LlmAgent
from google.adk.apps import App
from google.adk.models import BaseLlm
from google.adk.models.llm_request import LlmRequest
from google.adk.models.llm_response import LlmResponse
from google.adk.runners import InMemoryRunner
from google.adk.tools.agent_tool import AgentTool
from google.genai.types import Content, Part

from sayso import Client, acting_for, destructive
from sayso.adk import SaysoPlugin
from sayso.testing import Sidecar


class ScriptedModel(BaseLlm):
    """Calls its one tool, then repeats the result."""

    async def generate_content_async(
        self, llm_request: LlmRequest, stream: bool = False
    ) -> AsyncGenerator[LlmResponse, None]:
        if result := (llm_request.contents[-1].parts or [])[-1].function_response:
            part = Part(text=" ".join((result.response or {}).values()))
        elif "kafka" in llm_request.tools_dict:
            part = Part.from_function_call(name="kafka", args={"request": "Delete orders."})
        else:
            part = Part.from_function_call(name="delete_topic", args={"name": "orders"})
        yield LlmResponse(content=Content(role="model", parts=[part]))


MODEL = ScriptedModel(model="scripted")  # Or a name, such as "gemini-2.5-flash".


@destructive("deletes the topic and its data")
def delete_topic(name: str) -> str:
    """Deletes a Kafka topic."""
    return f"deleted {name}"


async def main(client: Client) -> None:
    kafka = LlmAgent(name="kafka", description="Manages Kafka topics.", model=MODEL, tools=[delete_topic])
    root = LlmAgent(name="root", model=MODEL, tools=[AgentTool(kafka)])
    runner = InMemoryRunner(app=App(name="ops", root_agent=root, plugins=[SaysoPlugin(client)]))

    await runner.run_debug("Delete the topic orders.", quiet=True)
    [approval] = client.approvals("thread-1")
    print("held:", approval.tool, approval.args_json)
    # A frontend's part: it passes on what the person typed.
    client.record_reply("alice@example.com", "thread-1", "approve", sent=datetime.now(UTC))

    events = await runner.run_debug(client.approval(approval.id).resume_prompt, quiet=True)
    if answer := events[-1].content:
        print(*(part.text for part in answer.parts or []))


if __name__ == "__main__":
    with Sidecar() as sidecar, acting_for("alice@example.com", conversation="thread-1"):
        asyncio.run(main(sidecar.client))
