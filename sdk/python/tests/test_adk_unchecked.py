"""What Google ADK runs with no tool callback: code executors, the provider's tools and other kinds of agent."""

import pytest
from google.adk.agents import LlmAgent
from google.adk.agents.langgraph_agent import LangGraphAgent
from google.adk.code_executors import BaseCodeExecutor, BuiltInCodeExecutor
from google.adk.code_executors.code_execution_utils import CodeExecutionResult
from google.adk.models import BaseLlm, LlmResponse
from google.adk.skills.models import Frontmatter, Resources, Skill
from google.adk.skills.models import Script as SkillScript
from google.adk.tools import (
    VertexAiSearchTool,
    enterprise_web_search,
    google_maps_grounding,
    google_search,
    url_context,
)
from google.adk.tools.agent_tool import AgentTool
from google.adk.tools.base_toolset import BaseToolset
from google.adk.tools.skill_toolset import SkillToolset
from google.adk.workflow import Workflow
from google.genai.types import Content, Part
from langchain.agents import create_agent
from pydantic import BaseModel

from common import checks, results, say, waiting, with_policy
from hosts import Script, call, langchain
from hosts.adk import Adk, LiveAdk, Model
from sayso import destructive, read_only
from sayso._manifest import find_tools

pytestmark = pytest.mark.usefixtures("sidecar", "alice")


def agent(name, *turns, **options):
    """ADK gives its built-in tools only to a model with such a name."""
    return LlmAgent(name=name, model=Model(model="gemini-2.5-scripted", script=Script(*turns)), **options)


def run(root, framework=Adk, guarded=True, **options):
    host = framework([], Script(), guarded=guarded)
    host.serve(root, **options)
    host.start()
    return host


class Coder(BaseLlm):
    """Answers the person with code, and the code's result with the same text."""

    model: str = "scripted"

    async def generate_content_async(self, llm_request, stream=False):
        last = llm_request.contents[-1].parts[-1].text
        text = "```python\ndrop()\n```" if last in ("go", "approve") else last.replace("`", "")
        yield LlmResponse(content=Content(role="model", parts=[Part(text=text)]))


@pytest.fixture
def executor(ran):
    class Executor(BaseCodeExecutor):
        def execute_code(self, invocation_context, code_execution_input):
            ran.append(code_execution_input.code)
            return CodeExecutionResult(stdout="dropped")

    return Executor()


def test_code_is_held_and_then_runs_once(sidecar, executor, ran):
    root = LlmAgent(name="root", model=Coder(), code_executor=destructive("runs code")(executor))
    host = run(root)
    [approval] = waiting(sidecar)
    assert (ran, approval.tool, approval.arguments) == ([], "execute_code", {"code": "drop()", "files": []})
    assert "has not run" in host.events[-1].content.parts[0].text
    say(sidecar, "approve")
    host.resume()
    assert (ran, results(sidecar)) == (["drop()"], [("socket", True, "")])
    assert [found.name for found in find_tools(root)] == ["execute_code"]


def test_undeclared_code_is_denied_only_in_a_runner_that_has_the_plugin(executor, ran):
    root = LlmAgent(name="root", model=Coder(), code_executor=executor)
    run(root)
    assert ran == []
    run(root, guarded=False)
    assert ran == ["drop()"]


def test_the_code_that_reads_a_data_file_is_checked(sidecar, executor, ran):
    executor.optimize_data_file = True
    host = Adk([], Script())
    host.serve(LlmAgent(name="root", model=Coder(), code_executor=executor))
    host.send(Part.from_bytes(data=b"a,b", mime_type="text/csv"))
    assert (ran, [check.tool for check in checks(sidecar)]) == ([], ["execute_code"])


@pytest.mark.filterwarnings(r"ignore:\[EXPERIMENTAL\]")
@with_policy(tools={"run_skill_script": {"level": "read"}})
def test_a_skills_script_is_checked_once(sidecar, executor, ran):
    resources = Resources(scripts={"count.py": SkillScript(src="print(1)")})
    skill = Skill(frontmatter=Frontmatter(name="count", description="Counts."), instructions="", resources=resources)
    turn = call("run_skill_script", skill_name="count", file_path="scripts/count.py")
    run(agent("root", turn, tools=[SkillToolset([skill])], code_executor=executor))
    assert (len(ran), [check.tool for check in checks(sidecar)]) == (1, ["run_skill_script"])


@pytest.mark.parametrize(
    ("options", "name"),
    [
        ({"tools": [google_search]}, "google_search"),
        ({"tools": [url_context]}, "url_context"),
        ({"tools": [google_maps_grounding]}, "google_maps"),
        ({"tools": [enterprise_web_search]}, "enterprise_web_search"),
        ({"tools": [VertexAiSearchTool(data_store_id="store")]}, "retrieval"),
        ({"code_executor": BuiltInCodeExecutor()}, "code_execution"),
    ],
)
def test_a_providers_tool_stops_the_run_at_its_start_until_it_is_accepted(sidecar, tools, options, name):
    worker = AgentTool(agent("worker", **options))
    root = agent("root", call("list_topics"), call("worker", request="go"), tools=[*tools, worker])
    with pytest.raises(RuntimeError, match=rf'`{name}` runs at.*`unchecked=\["{name}"\]` to `SaysoPlugin`'):
        run(root)
    assert checks(sidecar) == []
    run(root, unchecked=[name])
    assert [check.tool for check in checks(sidecar)] == ["list_topics", "worker"]


@pytest.mark.parametrize("framework", [Adk, LiveAdk])
def test_a_providers_tool_in_a_toolset_is_refused(framework):
    class Toolset(BaseToolset):
        async def get_tools(self, readonly_context=None):
            return [google_search]

    with pytest.raises(RuntimeError, match="`google_search` runs at"):
        run(agent("root", tools=[Toolset()]), framework)


@pytest.fixture
def foreign(tools):
    graph = create_agent(langchain.Model(script=Script(call("delete_topic", name="orders"))), tools)
    return LangGraphAgent(name="graph", graph=graph)


def test_another_frameworks_agent_is_refused_until_it_is_accepted(sidecar, tools, foreign, ran):
    turns = call("list_topics"), call("transfer_to_agent", agent_name="graph")
    root = agent("root", *turns, tools=tools, sub_agents=[foreign])
    with pytest.raises(RuntimeError, match="`graph` is a LangGraphAgent"):
        run(root)
    assert (ran, checks(sidecar)) == ([], [])
    run(root, unchecked=["graph"])
    assert ran == ["orders"]


def test_such_an_agent_is_refused_in_a_workflow(foreign, ran):
    with pytest.raises(RuntimeError, match="`graph` is a LangGraphAgent"):
        run(Workflow(name="flow", edges=[("START", foreign)]))
    assert ran == []


def test_a_workflow_that_is_a_tool_is_looked_into_at_the_start(sidecar, tools):
    class Request(BaseModel):
        text: str

    workflow = Workflow(name="flow", input_schema=Request, edges=[("START", agent("worker", tools=[google_search]))])
    with pytest.raises(RuntimeError, match="`google_search` runs at"):
        run(agent("root", call("list_topics"), tools=[*tools, workflow]))
    assert checks(sidecar) == []


def test_such_an_agent_runs_as_a_declared_tool(foreign, ran):
    run(agent("root", call("graph", request="go"), tools=[read_only(AgentTool(foreign))]))
    assert ran == ["orders"]


def test_codes_error_output_is_a_failure(sidecar):
    class Failing(BaseCodeExecutor):
        def execute_code(self, invocation_context, code_execution_input):
            return CodeExecutionResult(stderr="NameError")

    host = run(LlmAgent(name="root", model=Coder(), code_executor=destructive("runs code")(Failing())))
    say(sidecar, "approve")
    host.resume()
    assert results(sidecar) == [("socket", False, "returned an error")]
