"""Runs the containers that deploy/ describes as plain processes: volumes become folders, and addresses loopback.

As root, each runs as its container's user and groups. Otherwise all run as the caller.
"""

import json
import os
import re
import shutil
import ssl
import tempfile
from contextlib import contextmanager
from http.client import HTTPConnection, HTTPSConnection
from pathlib import Path

from support.process import INSTALLED, PATIENCE_SECONDS, ROOT, Process, environment, free_ports, program, run
from support.sidecar import SAYSO

DEPLOY = ROOT / "deploy"
IS_ROOT = os.geteuid() == 0
NOBODY = 65534
DRY_RUN = ["apply", "--dry-run=server", "--warnings-as-errors", "--output=json"]


def tool(name):
    return shutil.which(name, path=INSTALLED / "deploy/bin") or program(name)


def as_user(user, group, extra_group=None):
    groups = f"--groups={extra_group}" if extra_group else "--clear-groups"
    return [program("setpriv"), f"--reuid={user}", f"--regid={group}", groups] if IS_ROOT else []


def own(path, mode, user=0, group=0):
    if IS_ROOT:
        os.chown(path, user, group)
    path.chmod(mode)


def project(volume, files, mode, group):
    """Writes or updates a Secret or ConfigMap as the kubelet does: links, through one link that is swapped."""
    version = Path(tempfile.mkdtemp(prefix="..", dir=volume))
    own(version, 0o755, group=group)
    for name, text in files.items():
        (version / name).parent.mkdir(parents=True, exist_ok=True)
        (version / name).write_text(text)
        own(version / name, mode, group=group)
        top = Path(name).parts[0]
        if not (volume / top).is_symlink():
            (volume / top).symlink_to(f"..data/{top}")
    (volume / "..new").symlink_to(version.name)
    (volume / "..new").replace(volume / "..data")


class Machine:
    """A folder that any user can enter, with a copy of deploy/, its generated secrets and the binary."""

    def __init__(self, folder):
        self.folder = folder
        folder.chmod(0o755)
        self.deploy = shutil.copytree(DEPLOY, folder / "deploy", ignore=shutil.ignore_patterns("secrets"))
        run([self.deploy / "make-secrets"], environment(folder))
        self.secrets = self.deploy / "secrets"
        self.certificate = self.secrets / "tls/tls.crt"
        self.sayso = shutil.copy(SAYSO, folder / "sayso")
        [self.database_port] = free_ports(1)

    def new_folder(self, mode=0o755, user=0, group=0):
        path = Path(tempfile.mkdtemp(dir=self.folder))
        own(path, mode, user, group)
        return path

    def files(self, name):
        return {path.name: path.read_text() for path in (self.secrets / name).iterdir()}

    def call(self, port, kind, *words):
        """As a frontend or an admin does, over TLS."""
        flags = [f"--address=127.0.0.1:{port}", f"--tls-ca={self.certificate}"]
        flags.append(f"--token-file={self.secrets}/tokens/{kind}.token")
        return answer(run([self.sayso, "--json", *words, *flags], environment(self.folder), check=False))

    def get(self, port, path, *, tls=False):
        """The page, or None unless its status is 200."""
        if tls:
            context = ssl.create_default_context(cafile=self.certificate)
            connection = HTTPSConnection("127.0.0.1", port, timeout=PATIENCE_SECONDS, context=context)
        else:
            connection = HTTPConnection("127.0.0.1", port, timeout=PATIENCE_SECONDS)
        try:
            connection.request("GET", path)
            response = connection.getresponse()
            return response.read().decode() if response.status == 200 else None
        except ConnectionError:
            return None
        finally:
            connection.close()

    @contextmanager
    def database(self):
        """PostgreSQL, which asks for the generated password and offers the generated certificate."""
        initdb = shutil.which("initdb") or max(Path("/usr/lib/postgresql").glob("*/bin/initdb"), default=None)
        assert initdb, "install PostgreSQL's server programs, 14 or later"
        programs, home = Path(initdb).resolve().parent, self.new_folder(0o700, NOBODY, NOBODY)
        for name, text in (self.files("tls") | self.files("store")).items():
            (home / name).write_text(text)
            own(home / name, 0o600, NOBODY, NOBODY)
        user, env = [*as_user(NOBODY, NOBODY), "env", "-C", home], environment(home)
        run([*user, programs / "initdb", "data", "-Usayso", "-Ascram-sha-256", "--pwfile=password", "--no-sync"], env)
        run([*user, programs / "postgres", "--single", "-Ddata", "postgres"], env, stdin="create database sayso\n")
        argv = [*user, programs / "postgres", "-Ddata", "-h127.0.0.1", f"-p{self.database_port}", "--ssl=on"]
        argv += ["--unix_socket_directories=", f"--ssl_cert_file={home}/tls.crt", f"--ssl_key_file={home}/tls.key"]
        with Process(argv, env, self.folder / "postgres.log") as server:
            server.until("it was ready", lambda: "ready to accept connections" in server.output())
            try:
                yield
            finally:
                run([*user, programs / "pg_ctl", "-Ddata", "--mode=immediate", "stop"], env)


class Container:
    def __init__(self, machine, user, variables, mounts):
        self.machine, self.user, self.mounts = machine, user, mounts
        listening = [int(found[1]) for value in variables.values() if (found := re.match(r"0\.0\.0\.0:(\d+)", value))]
        self.ports = dict(zip(listening, free_ports(len(listening)), strict=True))
        self.env = environment("/nonexistent", **{name: self.localise(value) for name, value in variables.items()})

    def path(self, inside):
        """Fails for a path that is on no volume, since the root filesystem is read-only and holds only the binary."""
        [outside] = [to / inside.relative_to(at) for at, to in self.mounts.items() if inside.is_relative_to(at)]
        return outside

    def localise(self, word):
        word = re.sub(r"(?:^|(?<==))/[^&]+", lambda found: str(self.path(Path(found[0]))), word)
        word = re.sub(r"^0\.0\.0\.0:(\d+)", lambda found: f"127.0.0.1:{self.ports[int(found[1])]}", word)
        if word.startswith("postgres"):
            word, count = re.subn(r"@[^/]+/", f"@127.0.0.1:{self.machine.database_port}/", word)
            assert count == 1
        return word

    def argv(self, words):
        return [*self.user, self.machine.sayso, *map(self.localise, words)]

    def start(self, words):
        return Process(self.argv(words), self.env, self.machine.new_folder() / "sayso.log")

    def run(self, *words):
        return run(self.argv(words), self.env, check=False)

    def call(self, *words):
        return answer(self.run("--json", *words))

    def redeem(self, call, grant):
        path = self.machine.new_folder() / "grant"
        path.write_text(grant)
        path.chmod(0o644)
        return answer(run([*self.argv(["--json", "redeem", *call]), "--grant-file", path], self.env, check=False))


def answer(done):
    assert done.returncode != 2, done.stderr
    return json.loads(done.stdout)


class Pod:
    """One replica of the Deployment among `objects`, with the Secrets that docs/operations.md has the user create.

    `secrets` holds the files of any others. A frontend's pod has no sidecar.
    """

    def __init__(self, machine, objects, secrets=None):
        self.machine, self.secrets = machine, secrets or {}
        self.spec = one(objects, "Deployment")["spec"]["template"]["spec"]
        self.group = self.spec["securityContext"]["fsGroup"]
        self.maps = {item["metadata"]["name"]: item["data"] for item in objects if item["kind"] == "ConfigMap"}
        self.volumes = {volume["name"]: self.volume(volume) for volume in self.spec["volumes"]}
        [self.main_spec] = self.spec["containers"]
        self.main = self.container(self.main_spec)
        if "initContainers" in self.spec:
            [self.sidecar_spec] = self.spec["initContainers"]
            self.sidecar = self.container(self.sidecar_spec)

    def volume(self, volume):
        if "emptyDir" in volume:
            return self.machine.new_folder(0o2777, group=self.group)
        if source := volume.get("projected"):
            files = {}
            for part in source["sources"]:
                files |= chosen(self.maps[part["configMap"]["name"]], part["configMap"])
        elif source := volume.get("configMap"):
            files = self.maps[source["name"]]
        else:
            source = volume["secret"]
            name = source["secretName"]
            files = self.secrets.get(name) or self.machine.files(name.removeprefix("sayso-"))
            if name == "sayso-store":
                files["ca.crt"] = self.machine.certificate.read_text()
        folder = self.machine.new_folder()
        project(folder, chosen(files, source), source["defaultMode"], self.group)
        return folder

    def container(self, spec):
        variables = {}
        for source in spec.get("envFrom", []):
            variables |= self.maps[source["configMapRef"]["name"]]
        variables |= {item["name"]: item["value"] for item in spec["env"]}
        user = as_user(spec["securityContext"]["runAsUser"], spec["securityContext"]["runAsGroup"], self.group)
        mounts = {mount["mountPath"]: self.volumes[mount["name"]] for mount in spec["volumeMounts"]}
        return Container(self.machine, user, variables, mounts)

    def passes(self, probe):
        request = self.sidecar_spec[probe]["httpGet"]
        return self.machine.get(self.sidecar.ports[request["port"]], request["path"], tls=request["scheme"] == "HTTPS")

    @contextmanager
    def running(self):
        with self.sidecar.start(self.sidecar_spec["args"]) as self.process:
            self.process.until("its startup probe passed", lambda: self.passes("startupProbe"))
            yield self


def chosen(files, source):
    return {item["path"]: files[item["key"]] for item in source["items"]} if "items" in source else files


def one(objects, kind):
    [found] = [item for item in objects if item["kind"] == kind]
    return found
