"""The package as a user gets it. Two of these tests fetch its dependencies from the package index."""

import os
import platform
import re
import shutil
import sys
import sysconfig
import tomllib
import venv

import pytest

from common import SDK, reaching
from sayso.testing._binary import find_binary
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
USERS_TEST = """
import sys, sayso

def test_it(sayso_sidecar):
    assert sayso.__file__.startswith(sys.prefix)
    assert sayso.Client().approvals() == []
"""
PLATFORM_WHEEL = SDK / "scripts/platform_wheel.py"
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


def test_a_platform_wheel_carries_the_binary_and_the_fixture_finds_it(source, tmp_path):
    pip("wheel", "--no-deps", "--no-build-isolation", "--wheel-dir", tmp_path, source / "sdk/python")
    [pure] = tmp_path.glob("*.whl")
    binary = tmp_path / "stripped"  # A debug build is slow to compress.
    run([program("strip"), "-o", binary, find_binary()], os.environ)
    wheel = run([sys.executable, PLATFORM_WHEEL, pure, binary], os.environ).stdout.strip()
    glibc = max(map(int, re.findall(rb"\0GLIBC_2\.(\d+)", binary.read_bytes())))
    assert wheel.endswith(f"-py3-none-manylinux_2_{glibc}_{platform.machine()}.whl")

    python = install(tmp_path / "venv", "--no-deps", "--no-index", wheel)
    assert run(["sayso", "--version"], {"PATH": str(python.parent)}).stdout == f"sayso {pure.name.split('-')[1]}\n"

    # pytest and grpcio are borrowed from this environment.
    [packages] = tmp_path.glob("venv/lib/*/site-packages")
    (packages / "borrowed.pth").write_text(sysconfig.get_path("purelib"))
    (tmp_path / "test_user.py").write_text(USERS_TEST)
    not_activated = {"PATH": "", "HOME": str(tmp_path), "PYTEST_DISABLE_PLUGIN_AUTOLOAD": "1"}
    assert (
        "1 passed" in run([python, "-m", "pytest", "-p", "sayso", "test_user.py"], not_activated, cwd=tmp_path).stdout
    )


def test_a_binary_that_no_tag_fits_gets_no_wheel(tmp_path):
    # git is linked to zlib and PCRE.
    for binary, problem in ((__file__, "no Linux program"), (program("git"), "may lack")):
        command = [sys.executable, PLATFORM_WHEEL, tmp_path / "sayso-1-py3-none-any.whl", binary]
        done = run(command, os.environ, check=False)
        assert (done.returncode, problem in done.stderr, list(tmp_path.glob("*.whl"))) == (1, True, [])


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
