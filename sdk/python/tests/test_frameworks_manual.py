"""Runs the examples and the snippets of docs/frameworks.md, in this process: the frameworks are slow to import."""

import ast
import asyncio
import re
import runpy

import pytest
from pydantic_ai.models.function import FunctionModel

from common import SDK, results, say
from hosts import Script, adk, call, langchain, openai_agents, pydantic_ai

MANUAL = (SDK.parents[1] / "docs/frameworks.md").read_text()
SHARED, *SNIPPETS = re.findall(r"^```python\n(.*?)^```$", MANUAL, re.DOTALL | re.MULTILINE)
ORDERS = Script(call("delete_topic", name="orders"))


def either_agent(messages, info):
    delegates = info.function_tools[0].name == "ask_kafka"
    return pydantic_ai.model(Script(call("ask_kafka", request="go")) if delegates else ORDERS).function(messages, info)


MODELS = {
    "adk": adk.Model(script=ORDERS),
    "langchain": langchain.Model(script=ORDERS),
    "openai_agents": openai_agents.Model(ORDERS),
    "pydantic_ai": FunctionModel(either_agent),
}


@pytest.mark.parametrize(("name", "snippet"), list(zip(MODELS, SNIPPETS, strict=True)), ids=MODELS)
def test_a_snippet_holds_the_call_and_then_runs_it(sidecar, name, snippet):
    code = compile(SHARED + snippet, "frameworks.md", "exec", ast.PyCF_ALLOW_TOP_LEVEL_AWAIT)
    names = {"model": MODELS[name], "person_answers": lambda: say(sidecar, "approve")}
    if coroutine := eval(code, names):
        asyncio.run(coroutine)
    assert (ORDERS.answer, results(sidecar)) == ("deleted orders", [("socket", True, "")])


@pytest.mark.parametrize("name", MODELS)
def test_an_example(name, capsys):
    runpy.run_path(str(SDK / f"examples/{name}_example.py"), run_name="__main__")
    assert capsys.readouterr().out == 'held: delete_topic {"name":"orders"}\ndeleted orders\n'
