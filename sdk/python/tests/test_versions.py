"""A framework's version that lacks what its adapter relies on runs nothing."""

import importlib.util

import pytest
from agents import Agent, FunctionTool
from google.adk.plugins import BasePlugin
from google.adk.tools import FunctionTool as AdkTool
from langchain.agents.middleware import AgentMiddleware
from langchain_core.tools import BaseTool
from pydantic_ai.capabilities import AbstractCapability

from hosts import Script, call
from hosts.adk import Adk


@pytest.mark.parametrize(
    ("adapter", "owner", "name"),
    [
        ("adk", BasePlugin, "before_tool_callback"),
        ("adk", BasePlugin, "before_model_callback"),
        ("adk", AdkTool, "_validate_args"),
        ("langchain", AgentMiddleware, "awrap_tool_call"),
        ("langchain", AgentMiddleware, "wrap_model_call"),
        ("langchain", BaseTool, "_to_args_and_kwargs"),
        ("openai_agents", Agent, "get_all_tools"),
        ("openai_agents", FunctionTool, "__wrapped__"),
        ("openai_agents", FunctionTool, "_failure_error_function"),
        ("pydantic_ai", AbstractCapability, "get_wrapper_toolset"),
        ("pydantic_ai", AbstractCapability, "prepare_model_request"),
    ],
)
def test_an_adapter_does_not_load(monkeypatch, adapter, owner, name):
    definers = [each for each in owner.__mro__ if name in vars(each)]
    for each in definers:
        monkeypatch.setattr(each, name, None, raising=False)  # `delattr` cannot see a descriptor that hides.
        monkeypatch.delattr(each, name)
    spec = importlib.util.find_spec(f"sayso.{adapter}")
    with pytest.raises(ImportError, match=f"cannot guard this version.*`{name}`"):
        spec.loader.exec_module(importlib.util.module_from_spec(spec))


@pytest.mark.usefixtures("sidecar", "alice")
def test_a_private_name_that_only_an_instance_has_stops_the_call(ran, tools):
    tool = AdkTool(tools[1])
    host = Adk([tool], Script(call("delete_topic", name="orders")))
    host.agent.before_tool_callback = lambda tool, args, tool_context: delattr(tool, "_ignore_params")
    with pytest.raises(AttributeError, match="_ignore_params"):
        host.start()
    assert ran == []
