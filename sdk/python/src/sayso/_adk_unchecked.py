"""Finds the tools of a Google ADK agent whose calls would never reach a plugin."""

from collections.abc import Iterator

from google.adk.agents import BaseAgent, LlmAgent, LoopAgent, ParallelAgent, SequentialAgent
from google.adk.code_executors import BuiltInCodeExecutor
from google.adk.models.llm_request import LlmRequest
from google.adk.tools.enterprise_search_tool import EnterpriseWebSearchTool
from google.adk.tools.google_maps_grounding_tool import GoogleMapsGroundingTool
from google.adk.tools.google_search_tool import GoogleSearchTool
from google.adk.tools.url_context_tool import UrlContextTool
from google.adk.tools.vertex_ai_search_tool import VertexAiSearchTool
from google.genai import types

from sayso._adapter import Uncheckable, running

# Each by its name in a request, so that one entry in `unchecked` serves wherever it is found.
_BUILT_IN = {
    BuiltInCodeExecutor: "code_execution",
    EnterpriseWebSearchTool: "enterprise_web_search",
    GoogleMapsGroundingTool: "google_maps",
    GoogleSearchTool: "google_search",
    UrlContextTool: "url_context",
}
# The model's calls to these come back as function calls.
_LOCAL_FIELDS = ("computer_use", "function_declarations")
# ADK's other agents, such as remote and managed ones, call tools by means of their own.
_LOCAL_AGENTS = (BaseAgent, LlmAgent, LoopAgent, ParallelAgent, SequentialAgent)


def uncheckable_in_agent(agent: BaseAgent) -> Iterator[Uncheckable]:
    """Those that show before the agent runs. It leaves out sub-agents."""
    kinds = (kind for kind in type(agent).__mro__ if issubclass(kind, BaseAgent))
    nearest = next(kind for kind in kinds if kind.__module__.startswith("google.adk."))
    # Inside a tool, handing the work over was itself the checked call.
    if nearest not in _LOCAL_AGENTS and not running.get():
        yield Uncheckable(agent.name, f"is a {nearest.__name__}, whose tools cannot be seen")
    if isinstance(agent, LlmAgent):
        for tool in (*agent.tools, agent.code_executor):
            yield from (Uncheckable(name) for kind, name in _BUILT_IN.items() if isinstance(tool, kind))
            if isinstance(tool, VertexAiSearchTool) and not tool.bypass_multi_tools_limit:
                yield Uncheckable("retrieval")


def uncheckable_in_request(request: LlmRequest) -> Iterator[Uncheckable]:
    """A request also has those of toolsets and of the host's own classes."""
    for tool in request.config.tools or ():
        if isinstance(tool, types.Tool):
            yield from (Uncheckable(name) for name, value in tool if value is not None and name not in _LOCAL_FIELDS)
