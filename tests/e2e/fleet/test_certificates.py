"""The database's certificates as people have them. psql, given the same URL, says what must work."""

import ssl
from types import SimpleNamespace

import pytest

from support.pod import Pod
from support.postgres import HBA, SUPERUSER, Cluster, postgres_program
from support.process import environment, eventually, program, run

CA = "basicConstraints=critical,CA:TRUE"
# Each with its common name, its issuer and its extensions. With an issuer and no extension, it is of version 1.
CERTIFICATES = {
    "root": ("root", None, [CA]),
    "other-root": ("root", None, [CA]),
    "own-ca": ("localhost", None, [CA]),
    "v1": ("localhost", "root", []),
    "instance": ("project:instance", "root", ["basicConstraints=CA:FALSE"]),
    "intermediate": ("intermediate", "root", [CA + ",pathlen:0"]),
    "v1-below": ("localhost", "intermediate", []),
    "too-deep-ca": ("deep", "intermediate", [CA]),
    "too-deep": ("localhost", "too-deep-ca", []),
    "below-a-server": ("localhost", "instance", []),
    "below-a-v1": ("localhost", "client", []),
    "fenced-ca": ("fenced", "root", [CA, "nameConstraints=critical,permitted;DNS:example.com"]),
    "fenced": ("localhost", "fenced-ca", ["subjectAltName=DNS:localhost"]),
    "fenced-by-common-name": ("db.example.org", "fenced-ca", ["basicConstraints=CA:FALSE"]),
    "named-otherwise": ("localhost", "root", ["subjectAltName=DNS:db.example.com"]),
    "for-clients": ("localhost", "root", ["extendedKeyUsage=clientAuth"]),
    "expired": ("localhost", "root", []),
    "client": ("agent", "root", []),
}


class Authority:
    def __init__(self, folder):
        self.folder = folder

    def openssl(self, *words):
        run([program("openssl"), *words], environment(self.folder), cwd=self.folder)

    def certificate(self, name):
        if not (path := self.folder / f"{name}.pem").exists():
            subject, issuer, extensions = CERTIFICATES[name]
            kind = ["rsa:2048"] if name in ("root", "v1") else ["ec", "-pkeyopt", "ec_paramgen_curve:P-256"]
            new_key = ["-newkey", *kind, "-nodes", "-keyout", f"{name}.key"]
            self.openssl("req", "-new", *new_key, "-subj", f"/CN={subject}", "-out", f"{name}.csr")
            signer = ["-CA", self.certificate(issuer), "-CAkey", f"{issuer}.key"] if issuer else ["-key", f"{name}.key"]
            (self.folder / "extensions").write_text("\n".join(extensions))
            more = ["-days", "-1" if name == "expired" else "2", *["-extfile", "extensions"] * bool(extensions)]
            self.openssl("x509", "-req", "-in", f"{name}.csr", *signer, *more, "-out", path)
        return path

    def chain(self, name):
        issuer = CERTIFICATES[name][1]
        return self.certificate(name).read_text() + (self.chain(issuer) if issuer not in (None, "root") else "")


@pytest.fixture(scope="module")
def world(tmp_path_factory):
    authority = Authority(tmp_path_factory.mktemp("certificates"))
    with Cluster() as server:
        root = server.write("root.pem", authority.certificate("root").read_text())
        files = {"ssl_cert_file": server.folder / "server.pem", "ssl_key_file": server.folder / "server.key"}
        server.create(ssl_ca_file=root, **files)
        server.write("data/pg_hba.conf", f"hostssl all agent 127.0.0.1/32 cert\n{HBA}")
        server.sql("create user agent superuser")
        yield SimpleNamespace(authority=authority, server=server, database=server.new_database())


def serve(world, name, newest_tls="TLSv1.3"):
    server, authority = world.server, world.authority
    server.write("server.pem", authority.chain(name))
    server.write("server.key", (authority.folder / f"{name}.key").read_text())
    server.sql("alter system set ssl = on")
    server.sql(f"alter system set ssl_max_protocol_version = '{newest_tls}'")
    server.sql("select pg_reload_conf()")
    argv = [program("openssl"), "s_client", "-starttls", "postgres", "-connect", f"127.0.0.1:{server.port}"]
    wanted = ssl.DER_cert_to_PEM_cert(ssl.PEM_cert_to_DER_cert(authority.certificate(name).read_text()))

    def is_served():
        shown = run(argv, environment(server.folder), check=False).stdout
        return wanted in shown and f"New, {newest_tls}" in shown

    eventually("the new certificate", is_served)


def outcomes(world, folder, query, user=SUPERUSER):
    """Whether psql connects, and what the sidecar says if it does not."""
    url = f"postgres://{user}@localhost/{world.database.name}?port={world.server.port}&{query}"
    psql = run([postgres_program("psql"), url, "-c", "select 1"], environment(folder), check=False)
    with Pod(folder, url) as pod:
        process = pod.launch().process
        eventually("a start or a refusal", lambda: process.logged("ready") or process.child.poll() is not None)
        works = process.logged("ready") and pod.listening().status().store_reachable
        return psql.returncode == 0, "" if works else process.output()


@pytest.mark.parametrize(
    ("served", "trusted", "mode", "refusal"),
    [
        ("own-ca", "own-ca", "verify-full", ""),
        ("v1", "root", "verify-full", ""),
        ("v1-below", "root", "verify-full", ""),
        ("instance", "root", "verify-ca", ""),
        ("instance", "root", "verify-full", "sslmode=verify-ca"),
        ("named-otherwise", "root", "verify-full", "NotValidForName"),
        ("own-ca", "root", "verify-ca", "UnknownIssuer"),
        ("v1", "other-root", "verify-ca", "UnknownIssuer"),
        ("too-deep", "root", "verify-ca", "UnknownIssuer"),
        ("below-a-server", "root", "verify-ca", "UnknownIssuer"),
        ("below-a-v1", "root", "verify-ca", "UnknownIssuer"),
        ("fenced", "root", "verify-ca", "UnhandledCriticalExtension"),
        ("fenced-by-common-name", "root", "verify-full", "UnhandledCriticalExtension"),
        ("for-clients", "root", "verify-ca", "InvalidPurpose"),
        ("expired", "root", "verify-ca", "Expired"),
    ],
)
def test_the_sidecar_takes_a_certificate_if_psql_does(world, tmp_path, served, trusted, mode, refusal):
    serve(world, served)
    by_psql, said = outcomes(world, tmp_path, f"sslmode={mode}&sslrootcert={world.authority.certificate(trusted)}")
    assert (by_psql, not said) == (not refusal, not refusal), said
    assert refusal in said


@pytest.mark.parametrize("newest_tls", ["TLSv1.2", "TLSv1.3"])
@pytest.mark.parametrize("has_own", [True, False])
def test_a_client_certificate_signs_in(world, tmp_path, newest_tls, has_own):
    serve(world, "v1", newest_tls)
    root, own = map(world.authority.certificate, ["root", "client"])
    query = f"sslmode=verify-full&sslrootcert={root}&target_session_attrs=primary"
    query += f"&sslcert={own}&sslkey={own.with_suffix('.key')}" * has_own
    by_psql, said = outcomes(world, tmp_path, query, user="agent")
    assert (by_psql, "client certificate" not in said, not said) == (has_own,) * 3, said
