"""How each agent is pointed at the scripted model, and what its model calls the tools."""

import json
from collections.abc import Callable, Mapping, Sequence
from dataclasses import dataclass, field
from pathlib import Path

from coding_agents.machine import PACKAGES
from coding_agents.model import PORT
from content.sandbox import PROJECT
from support.process import INSTALLED

MODEL = f"http://127.0.0.1:{PORT}"
KEY = "made-up"


@dataclass(frozen=True)
class Agent:
    # What `sayso setup` calls it.
    name: str
    package: str
    # The folder under target/e2e in which a script has installed the package.
    folder: str
    argv: Sequence[str]
    variables: Mapping[str, str]
    # The flags that switch the agent's own prompts and sandbox off, so that nothing but the hook can stop a tool.
    unguarded: Sequence[str]
    shell: Callable[[str], dict]
    read: Callable[[str], dict]
    # Takes a path, a line in that file, and the line to put in its place.
    edit: Callable[[str, str, str], dict]
    # The user's own settings, which are there before Sayso is set up.
    files: Mapping[str, str] = field(default_factory=dict)

    @property
    def packages(self) -> Path:
        return INSTALLED / self.folder / "node_modules"

    def version(self) -> str:
        manifest = self.packages / self.package / "package.json"
        return json.loads(manifest.read_text())["version"] if manifest.exists() else "(not installed)"


def call(tool: str, **args: object) -> dict:
    return {"tool": tool, "args": args}


def patch(*changes: tuple[str, str, str]) -> str:
    files = "".join(f"*** Update File: {path}\n@@\n-{old}\n+{new}\n" for path, old, new in changes)
    return f"*** Begin Patch\n{files}*** End Patch\n"


def codex_script(tool: str, args: object) -> dict:
    """Codex's default model reaches its tools through JavaScript."""
    return {"tool": "exec", "args": f"text(await tools.{tool}({json.dumps(args)}))"}


CLAUDE_CODE = Agent(
    name="claude-code",
    package="@anthropic-ai/claude-code",
    folder="coding_agents",
    # The package's own launcher, for installs that run no scripts.
    argv=["node", f"{PACKAGES}/@anthropic-ai/claude-code/cli-wrapper.cjs", "--print", "Go."],
    variables={"ANTHROPIC_BASE_URL": MODEL, "ANTHROPIC_API_KEY": KEY, "CLAUDE_CODE_DISABLE_NONESSENTIAL_TRAFFIC": "1"},
    unguarded=["--dangerously-skip-permissions"],
    shell=lambda command: call("Bash", command=command),
    read=lambda path: call("Read", file_path=path),
    edit=lambda path, old, new: call("Edit", file_path=path, old_string=old, new_string=new),
)

CODEX = Agent(
    name="codex",
    package="@openai/codex",
    folder="other_agents",
    argv=[
        f"{PACKAGES}/.bin/codex",
        "exec",
        "--config=model_provider=scripted",
        f'--config=model_providers.scripted={{name="scripted",base_url="{MODEL}/v1",wire_api="responses"}}',
        "Go.",
    ],
    variables={},
    unguarded=["--sandbox=danger-full-access", "--trust"],
    shell=lambda command: codex_script("exec_command", {"cmd": command}),
    read=lambda path: codex_script("exec_command", {"cmd": f"cat {path}"}),
    edit=lambda path, old, new: codex_script("apply_patch", patch((path, old, new))),
)

GEMINI = Agent(
    name="gemini",
    package="@google/gemini-cli",
    folder="other_agents",
    argv=[f"{PACKAGES}/.bin/gemini", "--model=gemini-2.5-pro", "--prompt=Go."],
    variables={"GOOGLE_GEMINI_BASE_URL": MODEL, "GEMINI_API_KEY": KEY, "GEMINI_CLI_TRUST_WORKSPACE": "true"},
    unguarded=["--yolo"],
    shell=lambda command: call("run_shell_command", command=command),
    read=lambda path: call("read_file", file_path=path),
    edit=lambda path, old, new: call("replace", file_path=path, instruction="Edit.", old_string=old, new_string=new),
    files={
        ".gemini/settings.json": json.dumps(
            {"security": {"auth": {"selectedType": "gemini-api-key"}}, "privacy": {"usageStatisticsEnabled": False}}
        )
    },
)

COPILOT = Agent(
    name="copilot",
    package="@github/copilot",
    folder="other_agents",
    argv=[f"{PACKAGES}/.bin/copilot", "--prompt=Go."],
    variables={
        "COPILOT_PROVIDER_BASE_URL": MODEL,
        "COPILOT_PROVIDER_API_KEY": KEY,
        "COPILOT_PROVIDER_WIRE_API": "responses",
        "COPILOT_MODEL": "gpt-5.4",
        "COPILOT_OFFLINE": "true",
    },
    unguarded=["--allow-all"],
    shell=lambda command: call("bash", command=command, description="Run it."),
    read=lambda path: call("view", path=path),
    edit=lambda path, old, new: {"tool": "apply_patch", "args": patch((path, old, new))},
    files={".copilot/config.json": json.dumps({"trustedFolders": [PROJECT]})},
)

AGENTS = {agent.name: agent for agent in [CLAUDE_CODE, CODEX, GEMINI, COPILOT]}
