"""Private PostgreSQL clusters and PgBouncers on loopback."""

import os
import pwd
import secrets
import shutil
import signal
import socket
import tempfile
from contextlib import contextmanager
from pathlib import Path

import psycopg

from support.process import Process, environment, program, run

NOBODY = pwd.getpwnam("nobody")
# Neither server will run as root.
AS_OWNER = {"user": NOBODY.pw_uid, "group": NOBODY.pw_gid, "extra_groups": []} if os.geteuid() == 0 else {}
SUPERUSER = "sayso"
# Any other user needs a password.
HBA = f"""host all,replication {SUPERUSER} 127.0.0.1/32 trust
host all all 127.0.0.1/32 scram-sha-256
"""


def postgres_program(name):
    debian = sorted(Path("/usr/lib/postgresql").glob("*/bin/initdb"), key=lambda path: float(path.parts[-3]))
    return Path(debian[-1] if debian else program("initdb")).resolve().with_name(name)


class Server:
    """A folder that the server's user owns, and a port that stays reserved while the server is down."""

    def __init__(self):
        self.folder, self.process = Path(tempfile.mkdtemp(prefix="sayso-postgres-")), None
        self.own(self.folder)
        self.variables = {}
        self.reservation = socket.socket()
        self.reservation.setsockopt(socket.SOL_SOCKET, socket.SO_REUSEADDR, 1)
        self.reservation.bind(("127.0.0.1", 0))
        self.port = self.reservation.getsockname()[1]

    def __enter__(self):
        return self

    def __exit__(self, *_):
        self.crash()
        self.reservation.close()
        shutil.rmtree(self.folder)

    def own(self, path):
        if AS_OWNER:
            os.chown(path, NOBODY.pw_uid, NOBODY.pw_gid)

    def write(self, name, text):
        path = self.folder / name
        path.write_text(text)
        path.chmod(0o600)
        self.own(path)
        return path

    def launch(self, *argv):
        env = environment(self.folder, **self.variables)
        self.process = Process(argv, env, self.folder / "server.log", cwd=self.folder, **AS_OWNER)
        self.process.until("it took connections", self.answers)

    def crash(self):
        """Ends it at once, with no checkpoint."""
        if self.process:
            self.process.child.send_signal(signal.SIGQUIT)
            self.process.wait()

    def answers(self):
        try:
            return bool(Database(self, "postgres").sql("select 1"))
        except psycopg.OperationalError:
            return False


class Cluster(Server):
    def tool(self, name, *words):
        return run([postgres_program(name), *words], environment(self.folder), cwd=self.folder, **AS_OWNER)

    def client_tool(self, name, *words):
        return self.tool(name, "--host=127.0.0.1", f"--port={self.port}", f"--username={SUPERUSER}", *words)

    def create(self, **settings):
        self.tool("initdb", "-D", "data", "-U", SUPERUSER, "-A", "trust", "-E", "UTF8", "--no-locale", "--no-sync")
        self.write("data/pg_hba.conf", HBA)
        # A crash here ends processes, never the machine, so nothing depends on fsync.
        defaults = {"listen_addresses": "127.0.0.1", "unix_socket_directories": "", "fsync": "off"}
        lines = [f"{name} = '{value}'\n" for name, value in (defaults | settings).items()]
        self.write("data/postgresql.conf", "".join(lines))
        self.start()
        return self

    def follow(self, primary):
        """Becomes a fresh standby of that cluster."""
        shutil.rmtree(self.folder / "data", ignore_errors=True)
        flags = ["--write-recovery-conf", "--checkpoint=fast", "--no-sync", "--no-manifest"]
        primary.client_tool("pg_basebackup", "-D", self.folder / "data", *flags)
        self.start()
        return self

    def start(self):
        self.launch(postgres_program("postgres"), "-D", "data", "-p", self.port)

    def promote(self):
        assert self.sql("select pg_promote()") == [(True,)]

    def sql(self, statement):
        return Database(self, "postgres").sql(statement)

    def new_database(self):
        name = f"test_{secrets.token_hex(6)}"
        self.sql(f"create database {name}")
        return Database(self, name)


class Database:
    def __init__(self, server, name):
        self.server, self.name = server, name

    def url(self, *via, user=SUPERUSER):
        """Through those servers or proxies, or else direct."""
        hosts = ",".join(f"127.0.0.1:{server.port}" for server in via or [self.server])
        return f"postgres://{user}@{hosts}/{self.name}"

    def connect(self):
        return psycopg.connect(self.url(), autocommit=True, sslmode="disable", gssencmode="disable")

    def sql(self, statement, *values):
        with self.connect() as connection:
            cursor = connection.execute(statement, values or None)
            return cursor.fetchall() if cursor.description else cursor.rowcount

    def value(self, statement, *values):
        [(value,)] = self.sql(statement, *values)
        return value

    def sidecar_connections(self, condition="true"):
        ours = "datname = current_database() and application_name = 'sayso'"
        return self.value(f"select count(*) from pg_stat_activity where {ours} and {condition}")

    def tidy(self):
        """Runs retention to its end. It first waits out any sidecar that is doing the same."""
        while self.sql("select sayso.tidy() from (select from sayso.marks for update) locked") == [(True,)]:
            pass


@contextmanager
def running_pgbouncer(cluster, pool_size):
    with Server() as pooler:
        users = pooler.write("users.txt", f'"{SUPERUSER}" ""\n')
        settings = f"""[databases]
* = host=127.0.0.1 port={cluster.port}
[pgbouncer]
listen_addr = 127.0.0.1
listen_port = {pooler.port}
unix_socket_dir =
auth_type = trust
auth_file = {users}
pool_mode = transaction
default_pool_size = {pool_size}
server_round_robin = 1
; Whatever a client leaves in a session is gone by its next transaction.
server_reset_query_always = 1
"""
        pooler.launch(
            shutil.which("pgbouncer", path="/usr/sbin") or program("pgbouncer"), pooler.write("ini", settings)
        )
        yield pooler
