"""An OpenAI Agents SDK agent whose write interrupts the run until it is approved.

    pip install "./sdk/python[openai-agents]"
    python sdk/python/examples/openai_agents_example.py

It needs `sayso` on the PATH or in SAYSO_BIN, and no API key. For a real model, change the line that sets MODEL.
"""

import asyncio

from agents import Agent, Runner, function_tool, set_tracing_disabled
from agents.testing import ScriptedModel, assistant_message, function_call

from sayso import Client, acting_for, destructive
from sayso.openai_agents import apply_answers, guard
from sayso.testing import Sidecar

CALL = function_call("delete_topic", {"name": "orders"}, call_id="call-1")
MODEL = ScriptedModel([[CALL], [assistant_message("Done.")]])  # Or a name, such as "gpt-5".


@function_tool
@destructive("deletes the topic and its data")
def delete_topic(name: str) -> str:
    """Deletes a Kafka topic."""
    return f"deleted {name}"


async def main(client: Client) -> None:
    set_tracing_disabled(True)
    agent = guard(Agent(name="kafka", model=MODEL, tools=[delete_topic]), client)

    state = (await Runner.run(agent, "Delete the topic orders.")).to_state()
    [approval] = client.approvals("thread-1")
    print("held:", approval.tool, approval.args_json)
    # A frontend's part, or `sayso approve`.
    client.record_decision("alice@example.com", approval.id, approve=True)

    await apply_answers(state)
    result = await Runner.run(agent, state)
    print(*(item.output for item in result.new_items if item.type == "tool_call_output_item"))


if __name__ == "__main__":
    with Sidecar() as sidecar, acting_for("alice@example.com", conversation="thread-1"):
        asyncio.run(main(sidecar.client))
