"""The package as a user gets it. Two of these tests fetch its dependencies from the package index."""

import os
import shutil
import sys
import tomllib
import venv

import pytest

from common import SDK, reaching
from support.process import environment, program, run

ROUND_TRIP = """
import sayso, sayso.testing

client = sayso.Client()
delete = client.guard(sayso.destructive("deletes it")(lambda name: print("deleted", name)))
with sayso.acting_for("alice@example.com", conversation="thread-1"):
    try:
        delete("orders")
    except sayso.ApprovalRequired as held:
        client.record_decision(held.approval.requester, held.approval.id, approve=True)
        delete("orders")
"""
# A program's own stubs put the same names in protobuf's default pool.
OWN_STUBS = "import own.sayso_pb2"
FRAMEWORKS = "import agents, google.adk, langchain.agents, langgraph.graph, pydantic_ai"


@pytest.fixture
def source(tmp_path):
    """A repository that holds the package alone: no proto/ and no Rust."""
    shutil.copytree(SDK, tmp_path / "repo/sdk/python", ignore=shutil.ignore_patterns("__pycache__", ".*"))
    return tmp_path / "repo"


def pip(*words):
    return run([sys.executable, "-m", "pip", *words], os.environ)


def install(folder, *requirements):
    venv.create(folder, symlinks=True)
    python = folder / "bin/python"
    pip("--python", python, "install", "--no-compile", "--only-binary=grpcio,protobuf", *requirements)
    return python


def round_trip(python, sidecar, folder, prelude=""):
    env = reaching(sidecar) | {"PATH": "", "HOME": str(folder)}
    return run([python, "-c", f"{prelude}\n{ROUND_TRIP}"], env, cwd=folder).stdout


def test_the_generated_code_is_current(tmp_path):
    run([sys.executable, SDK / "scripts/generate.py", tmp_path], environment(tmp_path))
    for name in ("_wire.binpb", "_wire.pyi"):
        current = (tmp_path / name).read_bytes() == (SDK / "src/sayso" / name).read_bytes()
        assert current, f"{name} is stale: run target/sdk/venv/bin/python sdk/python/scripts/generate.py"


def test_a_wheel_works_with_the_oldest_dependencies(source, tmp_path, sidecar):
    pip("wheel", "--no-deps", "--no-build-isolation", "--wheel-dir", tmp_path, source / "sdk/python")
    shutil.rmtree(source)
    [wheel] = tmp_path.glob("sayso-*-py3-none-any.whl")
    floors = tomllib.loads((SDK / "pyproject.toml").read_text())["project"]["dependencies"]
    # The oldest grpcio has no wheel for a later Python.
    pins = [floor.replace(">=", "==") for floor in floors] if sys.version_info < (3, 13) else []
    python = install(tmp_path / "venv", wheel, *pins)
    assert round_trip(python, sidecar, tmp_path) == "deleted orders\n"
    assert list(tmp_path.glob("venv/lib/*/site-packages/sayso/py.typed"))


def test_it_installs_from_a_git_url(source, tmp_path, sidecar):
    author = ["-c", "user.name=Test", "-c", "user.email=test@example.com"]
    for words in (["init"], ["add", "."], [*author, "commit", "-m", "Add the package"]):
        run([program("git"), *words], environment(tmp_path), cwd=source)
    python = install(tmp_path / "venv", f"git+{source.as_uri()}#subdirectory=sdk/python")
    shutil.rmtree(source)
    assert round_trip(python, sidecar, tmp_path) == "deleted orders\n"


def test_it_works_beside_the_frameworks_and_a_programs_own_stubs(tmp_path, sidecar):
    proto = SDK.parents[1] / "proto/sayso/v1"
    protoc = [sys.executable, "-m", "grpc_tools.protoc", f"-Iown={proto}", f"--python_out={tmp_path}"]
    run([*protoc, "own/sayso.proto"], environment(tmp_path))
    assert round_trip(sys.executable, sidecar, tmp_path, f"{FRAMEWORKS}\n{OWN_STUBS}") == "deleted orders\n"
