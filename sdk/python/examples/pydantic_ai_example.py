"""A Pydantic AI agent whose write is deferred until it is approved.

    pip install "./sdk/python[pydantic-ai]"
    python sdk/python/examples/pydantic_ai_example.py

It needs `sayso` on the PATH or in SAYSO_BIN, and no API key. For a real model, change the line that sets MODEL.
"""

import asyncio

from pydantic_ai import Agent, DeferredToolRequests
from pydantic_ai.messages import ModelMessage, ModelResponse, TextPart, ToolCallPart, ToolReturnPart
from pydantic_ai.models.function import AgentInfo, FunctionModel

from sayso import Client, acting_for, destructive
from sayso.pydantic_ai import SaysoCapability
from sayso.testing import Sidecar


def scripted(messages: list[ModelMessage], info: AgentInfo) -> ModelResponse:
    """Calls the tool, then repeats the result."""
    if isinstance(last := messages[-1].parts[-1], ToolReturnPart):
        return ModelResponse([TextPart(str(last.content))])
    return ModelResponse([ToolCallPart("delete_topic", {"name": "orders"})])


MODEL = FunctionModel(scripted)  # Or a name, such as "openai:gpt-5".


@destructive("deletes the topic and its data")
def delete_topic(name: str) -> str:
    """Deletes a Kafka topic."""
    return f"deleted {name}"


async def main(client: Client) -> None:
    agent = Agent[None, str | DeferredToolRequests](
        MODEL, tools=[delete_topic], capabilities=[SaysoCapability(client)], output_type=[str, DeferredToolRequests]
    )

    result = await agent.run("Delete the topic orders.")
    if isinstance(requests := result.output, DeferredToolRequests):
        [approval] = client.approvals("thread-1")
        print("held:", approval.tool, approval.args_json)
        # A frontend's part, or `sayso approve`.
        client.record_decision("alice@example.com", approval.id, approve=True)

        answers = requests.build_results(approve_all=True, metadata=requests.metadata)
        result = await agent.run(message_history=result.all_messages(), deferred_tool_results=answers)
    print(result.output)


if __name__ == "__main__":
    with Sidecar() as sidecar, acting_for("alice@example.com", conversation="thread-1"):
        asyncio.run(main(sidecar.client))
