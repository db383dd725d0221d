"""A person's machine with one agent on it: they set Sayso up, start a turn, and answer what is held."""

import json
from collections.abc import Sequence

from coding_agents.agents import Agent
from coding_agents.machine import BINARY, EXCHANGE, Job, Machine
from support.process import eventually

YOU = "you@example.com"


class Desk:
    def __init__(self, machine: Machine, agent: Agent) -> None:
        self.machine = machine
        self.agent = agent

    def set_up(self, *flags: str) -> None:
        self.machine.run(BINARY, "setup", self.agent.name, "--yes", f"--subject={YOU}", *flags)

    def start(self, *calls: dict, flags: Sequence[str] | None = None) -> Job:
        """Starts a turn in which the model makes these calls, one after the other."""
        (self.machine.exchange / "results.json").unlink(missing_ok=True)
        self.machine.write(f"{EXCHANGE}/script.json", json.dumps(calls))
        argv = [*self.agent.argv, *(self.agent.unguarded if flags is None else flags)]
        return self.machine.start(argv, self.agent.variables)

    def finish(self, turn: Job) -> list[str]:
        """What the model was told of each call, as JSON."""
        assert turn.wait() == 0, turn.output()
        results = json.loads((self.machine.exchange / "results.json").read_text())
        assert len(results) == len(json.loads((self.machine.exchange / "script.json").read_text())), turn.output()
        return [json.dumps(result) for result in results]

    def run(self, *calls: dict, flags: Sequence[str] | None = None) -> list[str]:
        return self.finish(self.start(*calls, flags=flags))

    def approvals(self, which: str = "--all") -> list[dict]:
        return self.machine.sayso("approvals", "list", which).get("approvals", [])

    def held(self, turn: Job) -> dict:
        """The approval for which the turn's hook is waiting."""

        def pending() -> list[dict]:
            assert not turn.ended(), f"nothing was held: {self.finish(turn)}"
            return self.approvals("--state=pending")

        [approval] = eventually("a held call", pending)
        return approval

    def approve(self, approval: dict, *flags: str) -> None:
        self.machine.sayso("approve", approval["id"], "--yes", f"--subject={YOU}", *flags)

    def reject(self, approval: dict, message: str) -> None:
        self.machine.sayso("reject", approval["id"], f"--subject={YOU}", f"--message={message}")

    def text(self, name: str) -> str | None:
        """The content of a file in the project, if it is there."""
        path = self.machine.project / name
        return path.read_text() if path.exists() else None

    def signal_sidecar(self, signal: str) -> None:
        self.machine.run("bash", "-c", f"kill -{signal} {self.sidecar_id()}")

    def sidecar_id(self) -> int:
        """The sandbox has process ids of its own, so this can find no other sidecar."""
        return int(self.machine.run("pgrep", "--full", f"^{BINARY} .*serve"))
