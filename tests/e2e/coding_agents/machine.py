"""A bare machine under bubblewrap: a throw-away home, no network but its own loopback, and a scripted model."""

import itertools
import json
import os
import shlex
import subprocess
import sys
from collections.abc import Iterator, Mapping, Sequence
from contextlib import contextmanager
from pathlib import Path

from content.sandbox import HOME, NOBODY, OWN_SETTINGS, PROJECT, SYSTEM
from support.process import eventually, program
from support.sidecar import SAYSO

# The folder through which the test and the sandbox exchange scripts and output.
EXCHANGE = "/exchange"
PACKAGES = "/opt/node_modules"
# The agents inherit no PATH that holds it, so a hook must name it in full.
BINARY = "/opt/sayso/sayso"
PYTHON = ["env", "LD_LIBRARY_PATH=/opt/python/lib", f"/opt/python/bin/python3.{sys.version_info.minor}"]


class Job:
    """A command that runs in the sandbox."""

    def __init__(self, files: Path) -> None:
        self.files = files

    def read(self, suffix: str) -> str:
        path = self.files.with_suffix(suffix)
        return path.read_text(errors="replace") if path.exists() else ""

    def output(self) -> str:
        return self.read(".out") + self.read(".err")

    def ended(self) -> bool:
        return self.read(".status").endswith("\n")

    def wait(self) -> int:
        eventually(f"the end of {self.files}", self.ended)
        return int(self.read(".status"))


class Machine:
    def __init__(self, folder: Path, shell: subprocess.Popen[str]) -> None:
        self.home = folder / "home"
        self.project = self.home / Path(PROJECT).name
        self.exchange = folder / "exchange"
        self.shell = shell
        self.numbers = itertools.count()

    def start(self, argv: Sequence[str], variables: Mapping[str, str] | None = None) -> Job:
        name = f"job-{next(self.numbers)}"
        files = f"{EXCHANGE}/{name}"
        settings = [f"{key}={value}" for key, value in (variables or {}).items()]
        # A background job ignores SIGINT unless it is told otherwise.
        command = shlex.join(["setsid", "env", "--default-signal", *settings, *argv])
        assert self.shell.stdin
        self.shell.stdin.write(
            f"({command} </dev/null >{files}.out 2>{files}.err & echo $! >{files}.pid;"
            f" wait $!; echo $? >{files}.status) &\n"
        )
        self.shell.stdin.flush()
        return Job(self.exchange / name)

    def run(self, *argv: str) -> str:
        job = self.start(argv)
        assert job.wait() == 0, f"{argv} failed:\n{job.output()}"
        return job.read(".out")

    def write(self, path: str, text: str) -> None:
        """Writes from inside, so that the file belongs to the sandbox's user."""
        self.run("sh", "-c", 'mkdir -p "$(dirname "$1")" && printf %s "$2" >"$1"', "sh", path, text)

    def sayso(self, *words: str) -> dict:
        return json.loads(self.run(BINARY, "--json", *words))

    def interrupt(self, job: Job) -> None:
        """Signals the job's process group, as Ctrl-C in a terminal would."""
        self.run("bash", "-c", f"kill -INT -- -{int(job.read('.pid'))}")


def bubblewrap(folder: Path, packages: Path) -> list[str]:
    node = Path(program("node")).resolve()
    argv = [program("bwrap"), "--die-with-parent", "--new-session", "--hostname", "localhost"]
    argv += ["--unshare-net", "--unshare-pid", "--unshare-ipc", "--unshare-uts"]
    # Copilot CLI does not start without certificates, even for a model that it reaches in plain text.
    for path in [*SYSTEM, "/etc/alternatives", "/etc/ld.so.cache", "/etc/os-release", "/etc/ssl/certs"]:
        argv += ["--ro-bind-try", path, path]
    argv += ["--dev", "/dev", "--proc", "/proc", "--perms", "1777", "--tmpfs", "/tmp"]
    # Only their owner could enter the folders that bubblewrap makes on the way to a mount.
    for path in ["/etc", "/etc/ssl", "/opt", "/home"]:
        argv += ["--dir", path, "--chmod", "755", path]
    for name in [*OWN_SETTINGS, "passwd"]:
        argv += ["--ro-bind", str(folder / name), f"/etc/{name}"]
    read_only = {
        "/opt/node": node.parents[1],
        "/opt/python": sys.base_prefix,
        "/opt/model.py": Path(__file__).with_name("model.py"),
        "/opt/mcp_server.py": Path(__file__).with_name("mcp_server.py"),
        "/opt/sayso-build": SAYSO,
        PACKAGES: packages,
    }
    for inside, outside in read_only.items():
        argv += ["--ro-bind", str(outside), inside]
    for inside, name in {HOME: "home", EXCHANGE: "exchange", str(Path(BINARY).parent): "bin"}.items():
        argv += ["--bind", str(folder / name), inside]
    if os.geteuid() == 0:
        # Root would still own the devices inside, so it gives way to nobody.
        argv += [program("setpriv"), f"--reuid={NOBODY}", f"--regid={NOBODY}", "--clear-groups"]
    return argv


@contextmanager
def running_machine(folder: Path, packages: Path) -> Iterator[Machine]:
    """Leaving the block ends every process inside, a sidecar that a hook started too."""
    user = os.geteuid() or NOBODY
    for name in ["home", "exchange", "bin"]:
        (folder / name).mkdir()
        os.chown(folder / name, user, -1)
    for name, text in (OWN_SETTINGS | {"passwd": f"you:x:{user}:{user}::{HOME}:/bin/bash\n"}).items():
        (folder / name).write_text(text)
    variables = {"PATH": "/opt/node/bin:/usr/bin:/bin", "HOME": HOME, "SHELL": "/bin/bash", "LANG": "C.UTF-8"}
    argv = [*bubblewrap(folder, packages), "bash"]
    with subprocess.Popen(argv, env=variables, stdin=subprocess.PIPE, stdout=subprocess.PIPE, text=True) as shell:
        assert shell.stdin
        assert shell.stdout
        try:
            print(f"git init --quiet {PROJECT} && cd {PROJECT}; pwd", file=shell.stdin, flush=True)
            assert shell.stdout.readline() == f"{PROJECT}\n", "the sandbox did not start"
            machine = Machine(folder, shell)
            # It is a copy so that a test can remove it.
            machine.run("cp", "/opt/sayso-build", BINARY)
            model = machine.start([*PYTHON, "/opt/model.py", EXCHANGE])
            eventually("the model", model.output)
            assert model.output() == "listening\n"
            yield machine
        finally:
            shell.kill()
