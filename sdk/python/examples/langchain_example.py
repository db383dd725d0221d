"""A LangChain agent whose write interrupts the graph until it is approved.

    pip install "./sdk/python[langchain]"
    python sdk/python/examples/langchain_example.py

It needs `sayso` on the PATH or in SAYSO_BIN, and no API key. For a real model, change the line that sets MODEL.
"""

from typing import Any

from langchain.agents import create_agent
from langchain_core.language_models import BaseChatModel
from langchain_core.messages import AIMessage, BaseMessage
from langchain_core.outputs import ChatGeneration, ChatResult
from langchain_core.runnables import RunnableConfig
from langgraph.checkpoint.memory import InMemorySaver

from sayso import Client, acting_for, destructive
from sayso.langchain import SaysoMiddleware
from sayso.testing import Sidecar


class ScriptedModel(BaseChatModel):
    """Calls the tool, then repeats the result."""

    @property
    def _llm_type(self) -> str:
        return "scripted"

    def bind_tools(self, *_: Any, **__: Any) -> "ScriptedModel":
        return self

    def _generate(self, messages: list[BaseMessage], *_: Any, **__: Any) -> ChatResult:
        call = {"id": "call-1", "name": "delete_topic", "args": {"name": "orders"}}
        reply = AIMessage(messages[-1].text) if messages[-1].type == "tool" else AIMessage("", tool_calls=[call])
        return ChatResult(generations=[ChatGeneration(message=reply)])


MODEL = ScriptedModel()  # Or a name, such as "openai:gpt-5".


@destructive("deletes the topic and its data")
def delete_topic(name: str) -> str:
    """Deletes a Kafka topic."""
    return f"deleted {name}"


def main(client: Client) -> None:
    agent = create_agent(MODEL, [delete_topic], middleware=[SaysoMiddleware(client)], checkpointer=InMemorySaver())
    config: RunnableConfig = {"configurable": {"thread_id": "thread-1"}}

    agent.invoke({"messages": [{"role": "user", "content": "Delete the topic orders."}]}, config)
    [approval] = client.approvals("thread-1")
    print("held:", approval.tool, approval.args_json)
    # A frontend's part, or `sayso approve`.
    client.record_decision("alice@example.com", approval.id, approve=True)

    print(agent.invoke(None, config)["messages"][-1].text)


if __name__ == "__main__":
    with Sidecar() as sidecar, acting_for("alice@example.com", conversation="thread-1"):
        main(sidecar.client)
