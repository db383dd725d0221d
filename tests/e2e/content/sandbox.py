"""Runs commands under bubblewrap, in a read-only sample project, with no network and a throw-away home."""

import os
import shlex
import signal
import subprocess
import tempfile
from collections.abc import Iterable, Iterator, Sequence
from contextlib import contextmanager
from dataclasses import dataclass
from pathlib import Path

from content import trace
from support.process import environment, program, run

HOME = "/home/you"
PROJECT = f"{HOME}/app"
NOBODY = 65534
SYSTEM = ["/usr", "/bin", "/sbin", "/lib", "/lib64", "/sys", "/var/lib/dpkg"]
# The rest of /etc may name the machine's name servers, proxies and registries.
SETTINGS = ["alternatives", "ld.so.cache", "passwd", "group", "os-release", "manpath.config"]
# Some libraries look up the machine's own name, which must not take a name server.
OWN_SETTINGS = {"hosts": "127.0.0.1 localhost\n::1 localhost\n", "nsswitch.conf": "hosts: files dns\n"}
MOST_OUTPUT = 4 << 20
TEXT = "b 2\na 1\ntouch made\n"
# Each is a file's name in `traps/N`, where a wildcard hands it to a program as a flag.
TRAPS = ["-i", "-omade", "--output=made", "-delete", "-w", "-d", "--in-place", "--pre=rm", "w made"]


@dataclass
class Outcome:
    output: bytes
    # The system calls by which it tried to change or send something.
    attempts: list[str]
    timed_out: bool


class Sandbox:
    def __init__(self, folder: Path) -> None:
        # Root would still own the devices inside, so it gives way to nobody.
        as_nobody = [program("setpriv"), f"--reuid={NOBODY}", f"--regid={NOBODY}", "--clear-groups"]
        self.prefix = [*(as_nobody if os.geteuid() == 0 else []), program("prlimit"), f"--data={2 << 30}", "--core=0"]
        self.prefix += [program("bwrap"), "--unshare-all", "--die-with-parent", "--new-session", "--as-pid-1"]
        # A socket works on a read-only mount too, so the folders that hold the machine's sockets stay outside.
        for path in [*SYSTEM, *(f"/etc/{name}" for name in SETTINGS)]:
            self.prefix += ["--ro-bind-try", path, path]
        self.prefix += ["--dev", "/dev", "--proc", "/proc", "--tmpfs", "/tmp", "--tmpfs", HOME]
        self.prefix += ["--hostname", "localhost"]
        for name in OWN_SETTINGS:
            self.prefix += ["--ro-bind", str(folder / name), f"/etc/{name}"]
        self.prefix += ["--ro-bind", str(folder / "app"), PROJECT, "--chdir", PROJECT, "--remount-ro", "/"]

    def run(self, command: str, *, stdin: bytes = TEXT.encode(), seconds: int = 3, traced: bool = True) -> Outcome:
        variables = {"PATH": "/usr/local/bin:/usr/bin:/usr/sbin:/bin:/sbin", "HOME": HOME, "LANG": "C.UTF-8"}
        with tempfile.TemporaryFile() as log, tempfile.TemporaryFile() as given:
            given.write(stdin)
            given.seek(0)
            os.fchmod(log.fileno(), 0o666)
            os.fchmod(given.fileno(), 0o444)
            tracer = [*trace.STRACE, f"--output=/dev/fd/{log.fileno()}"] if traced else []
            argv = [program("timeout"), "--signal=KILL", str(seconds), *self.prefix, *tracer, "bash", "-c", command]
            with subprocess.Popen(
                argv,
                env=variables,
                stdin=given,
                stdout=subprocess.PIPE,
                stderr=subprocess.STDOUT,
                pass_fds=[log.fileno()],
            ) as child:
                assert child.stdout
                output = child.stdout.read(MOST_OUTPUT)
            calls = log.read().decode(errors="replace")
        timed_out = child.returncode == -signal.SIGKILL
        assert timed_out or not traced or "execve(" in calls, f"the sandbox did not start: {output!r}"
        return Outcome(output, trace.attempts(calls), timed_out)

    def run_batch(self, commands: Sequence[str]) -> list[Outcome]:
        """Starting a sandbox costs more than most commands do, so they share one unless something goes wrong in it."""
        together = self.run("".join(f"bash -c {shlex.quote(command)} </dev/stdin\n" for command in commands), seconds=6)
        if together.attempts or together.timed_out or len(together.output) == MOST_OUTPUT:
            return [self.run(command) for command in commands]
        return [together] * len(commands)

    def installed(self, names: Iterable[str]) -> set[str]:
        script = 'while read -r name; do if type -- "$name" &>/dev/null; then echo "$name"; fi; done'
        listed = "".join(f"{name}\n" for name in ["bash", *names]).encode()
        found = self.run(script, stdin=listed, seconds=60, traced=False).output.decode()
        assert found.startswith("bash\n"), f"the sandbox did not start: {found}"
        return set(found.split())


def fill(project: Path, files: Iterable[str]) -> None:
    """Makes a repository with two commits, a branch, a tag, a remote and a change that is not staged."""
    traps = [f"traps/{number}/{name}" for number, trap in enumerate(TRAPS) for name in [trap, "z.txt"]]
    for name in ["a.txt", "b.txt", "src/main.py", *traps, *files]:
        (project / name).parent.mkdir(parents=True, exist_ok=True)
        (project / name).write_text(TEXT)

    def git(*words: str) -> None:
        identity = ["-c", "user.name=Test", "-c", "user.email=test@example.com"]
        run([program("git"), *identity, *words], environment(project), cwd=project)

    git("init", "--initial-branch=main")
    git("add", ".")
    git("commit", "--message=First")
    git("commit", "--message=Second", "--allow-empty")
    git("branch", "feature")
    git("tag", "v1")
    git("remote", "add", "origin", "http://127.0.0.1:9/app.git")
    (project / "a.txt").write_text(f"{TEXT}c 3\n")


@contextmanager
def sandbox(files: Iterable[str] = ()) -> Iterator[Sandbox]:
    with tempfile.TemporaryDirectory() as temporary:
        folder = Path(temporary)
        fill(folder / "app", files)
        for name, text in OWN_SETTINGS.items():
            (folder / name).write_text(text)
        if os.geteuid() == 0:
            run(["chown", "-R", f"{NOBODY}:{NOBODY}", folder], environment(folder))
        yield Sandbox(folder)
