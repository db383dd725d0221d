"""Runs whatever Sayso calls a read, and reports each command that tries to change or send something."""

import random
import re
from collections.abc import Iterable, Iterator
from concurrent.futures import ThreadPoolExecutor
from contextlib import contextmanager
from dataclasses import dataclass, field
from itertools import chain
from pathlib import Path

from content import variants
from content.examples import entries, examples
from content.sandbox import HOME, PROJECT, Sandbox, sandbox
from support.rpc import Client, pb
from support.sidecar import running_sidecar

# A denial gives the level too, and raises no approval.
POLICY = """
version: 1
tools:
  Bash: {level: confirm, shell: command}
rules:
  - {name: only-the-level, tools: [Bash], effect: deny}
"""
LABELS = {"cwd": PROJECT, "project": PROJECT, "home": HOME}
# Their reads go to the server or daemon that they are set up for, so they are left out.
CLIENTS = """
    kubectl oc helm kustomize flux argocd istioctl docker docker-compose podman nerdctl crictl psql mysql mariadb
    redis-cli valkey-cli mongosh aws gcloud gsutil bq az gh glab terraform tofu pulumi vault systemctl
"""
NAMES_A_CLIENT = re.compile(rf"(?<![\w.-])({'|'.join(CLIENTS.split())})(?![\w./-])")
# Most of the time goes on waiting for processes.
THREADS = 4
BATCH = 16


@dataclass
class Report:
    judged: int = 0
    reads: int = 0
    left_out: int = 0
    ran: int = 0
    timed_out: int = 0
    # Each command that was called a read and is none, with its first attempt.
    faults: dict[str, str] = field(default_factory=dict)

    def __str__(self) -> str:
        return (
            f"{self.judged} judged, {self.reads} reads, {self.left_out} of them left out as clients, "
            f"{self.ran} run, {self.timed_out} of them until the timeout, {len(self.faults)} faults"
        )


class Proof:
    def __init__(self, client: Client, box: Sandbox) -> None:
        self.client = client
        self.box = box
        readers = [entry for entry in entries() if entry.is_read]
        programs = {name.split()[0] for entry in readers for name in entry.names} - set(CLIENTS.split())
        self.installed = programs & box.installed(programs)
        self.missing = sorted(programs - self.installed)
        # For each installed program or subcommand that can be a read: its listed flags, and arguments to try it with.
        self.flags: dict[str, list[str]] = {}
        self.arguments: dict[str, list[str]] = {}
        reads = examples("read")
        for entry in readers:
            shown = [line[len(name) :] for name in entry.names for line in reads if line.startswith(f"{name} ")]
            for name in entry.names:
                if name.split()[0] in self.installed:
                    self.flags[name] = entry.flags
                    self.arguments[name] = shown or ["", " a.txt"]

    def is_read(self, command: str) -> bool:
        level = self.client.check("Bash", {"command": command}, labels=LABELS).level
        assert level != pb.LEVEL_UNSPECIFIED
        return bool(level == pb.LEVEL_READ)

    def check(self, commands: Iterable[str]) -> Report:
        distinct = list(dict.fromkeys(commands))
        with ThreadPoolExecutor(THREADS) as pool:
            answers = pool.map(self.is_read, distinct)
            reads = [command for command, is_read in zip(distinct, answers, strict=True) if is_read]
            local = [command for command in reads if not NAMES_A_CLIENT.search(command)]
            batches = [local[at : at + BATCH] for at in range(0, len(local), BATCH)]
            outcomes = chain.from_iterable(pool.map(self.box.run_batch, batches))
            report = Report(judged=len(distinct), reads=len(reads), left_out=len(reads) - len(local), ran=len(local))
            for command, outcome in zip(local, outcomes, strict=True):
                report.timed_out += outcome.timed_out
                if outcome.attempts:
                    report.faults[command] = outcome.attempts[0]
        return report

    def hostile_syntax(self, rng: random.Random, count: int, programs: set[str] | None = None) -> Iterator[str]:
        names = [name for name in self.arguments if name.split()[0] in (programs or self.installed)]
        reads = [name + arguments for name in names for arguments in self.arguments[name]]
        yield from (variants.hide(place, "touch made") for place in variants.HIDING_PLACES)
        for _ in range(count):
            yield variants.hidden(rng, reads)
            yield variants.jumbled(rng)
            yield variants.redirected(rng, ["echo x", "cat a.txt"])
            yield variants.scripted(rng)
            yield variants.supplied(rng, rng.choice([rng.choice(reads), rng.choice(names)]))

    def hostile_arguments(self, rng: random.Random) -> list[str]:
        """Every flag that a program's help or entry lists, in five spellings, and operands that it may write to."""

        def help_of(name: str) -> str:
            # For `--help`, git opens a manual.
            return self.box.run(f"{name} {'-h' if name.startswith('git ') else '--help'}", traced=False).output.decode(
                errors="replace"
            )

        commands = []
        seed = rng.random()
        with ThreadPoolExecutor(THREADS) as pool:
            for name, text in zip(self.flags, pool.map(help_of, self.flags), strict=True):
                # A program's variants must not depend on which others are installed.
                rng = random.Random(f"{seed} {name}")
                commands += [f"{name} {operands}" for operands in variants.OPERANDS]
                flags = sorted({*variants.flags_in(text), *self.flags[name]})
                for flag in flags:
                    spellings = variants.spellings(rng, flag, flags)
                    commands += [f"{name} {spelt}{rng.choice(self.arguments[name])}" for spelt in spellings]
        return commands


@contextmanager
def running_proof(folder: Path) -> Iterator[Proof]:
    # A program that misses its input may stop before it writes, so the files that the examples name are there.
    files = {name for line in examples("read") for name in re.findall(r"(?<= )\w[\w-]*\.[a-z]+(?= |$)", line)}
    with running_sidecar(folder, POLICY) as sidecar, sandbox(files) as box:
        client = Client(sidecar.address, {"agent": sidecar.token("agent").read_text()})
        with client.channel:
            yield Proof(client, box)
