"""A framework's version that lacks what its adapter relies on runs nothing."""

import importlib.util

import pytest
from agents import Agent, FunctionTool, Handoff, RunState
from google.adk.plugins import BasePlugin
from google.adk.tools import ToolContext
from langchain.agents.middleware import AgentMiddleware
from langchain_core.tools import BaseTool
from pydantic_ai.capabilities import AbstractCapability


@pytest.mark.parametrize(
    ("adapter", "owner", "name"),
    [
        ("adk", BasePlugin, "before_tool_callback"),
        ("adk", BasePlugin, "before_model_callback"),
        ("adk", ToolContext, "get_invocation_context"),
        ("langchain", AgentMiddleware, "awrap_tool_call"),
        ("langchain", AgentMiddleware, "wrap_model_call"),
        ("_langchain_arguments", BaseTool, "_to_args_and_kwargs"),
        ("openai_agents", Agent, "get_all_tools"),
        ("openai_agents", FunctionTool, "__wrapped__"),
        ("openai_agents", FunctionTool, "_agent_instance"),
        ("openai_agents", Handoff, "_agent_ref"),
        ("openai_agents", RunState, "_context"),
        ("pydantic_ai", AbstractCapability, "get_wrapper_toolset"),
        ("pydantic_ai", AbstractCapability, "before_model_request"),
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
