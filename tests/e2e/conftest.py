"""Fixtures. A missing program fails the tests that need it: nothing is skipped."""

import json
import secrets
import signal
import tempfile
from contextlib import ExitStack
from pathlib import Path

import pytest

pytest.register_assert_rewrite("support")

from support.deploy import DEPLOY, DRY_RUN, Machine  # noqa: E402
from support.example import EXAMPLE, NEW_IMAGE, OLD_IMAGE, POLICY, running_example  # noqa: E402
from support.kubernetes import running_kubernetes  # noqa: E402
from support.oidc import running_provider  # noqa: E402
from support.process import eventually  # noqa: E402
from support.sidecar import ALICE, BOB, running_sidecar  # noqa: E402

# A run in the background ignores SIGQUIT, and PgBouncer, which the tests end with it, would inherit that.
signal.signal(signal.SIGQUIT, signal.SIG_DFL)


@pytest.fixture
def start_sidecar(tmp_path_factory):
    """Starts sidecars that last for one test."""
    with ExitStack() as stack:
        yield lambda policy, people=(): stack.enter_context(
            running_sidecar(tmp_path_factory.mktemp("sidecar"), policy, people)
        )


@pytest.fixture(scope="session")
def kubernetes(tmp_path_factory):
    """One API server for the whole run."""
    with running_kubernetes(tmp_path_factory.mktemp("kubernetes")) as cluster:
        yield cluster


@pytest.fixture(scope="session")
def machine():
    # Not under tmp_path, which other users cannot enter and which is too long for a socket.
    with tempfile.TemporaryDirectory() as folder:
        machine = Machine(Path(folder))
        with machine.database():
            yield machine


@pytest.fixture(scope="session")
def manifests(kubernetes):
    """Each kustomization's objects, as the API server would store them."""
    accepted = {}
    for name in ["agent", "executor", "slack", "google-chat"]:
        kubernetes.kubectl("apply", "-f", DEPLOY / "kubernetes" / name / "namespace.yaml")
        accepted[name] = json.loads(kubernetes.kubectl(*DRY_RUN, "-k", DEPLOY / "kubernetes" / name).stdout)["items"]
    return accepted


@pytest.fixture
def provider(tmp_path):
    with running_provider(tmp_path) as running:
        yield running


@pytest.fixture(scope="session")
def cluster(kubernetes):
    """The API server with the example's rbac.yaml, and `billing`, a namespace that it leaves out."""
    for namespace in ["web", "checkout", "billing"]:
        kubernetes.kubectl("create", "namespace", namespace)
    kubernetes.kubectl("apply", "--warnings-as-errors", "-f", EXAMPLE / "rbac.yaml")
    for user in ["agent", "executor"]:
        kubernetes.add_user(user, kubernetes.kubectl("-n", "sayso", "create", "token", user).stdout.strip())
    can_patch = ["auth", "can-i", "patch", "deployments", "-n", "checkout"]
    eventually("the last binding", lambda: kubernetes.kubectl(*can_patch, user="executor", check=False).returncode == 0)
    return kubernetes


@pytest.fixture
def deploy(cluster):
    """Makes a Deployment with two replicas and a revision for each image, and returns its name."""

    def create(namespace="web", images=(OLD_IMAGE,)):
        name = f"shop-{secrets.token_hex(4)}"
        cluster.kubectl("-n", namespace, "create", "deployment", name, f"--image={images[0]}", "--replicas=2")
        cluster.settled(namespace, name)
        for image in images[1:]:
            cluster.kubectl("-n", namespace, "set", "image", f"deployment/{name}", f"*={image}")
            cluster.settled(namespace, name)
        return name

    return create


@pytest.fixture
def shop(deploy):
    """A Deployment in `web`, at its second revision."""
    return deploy(images=(OLD_IMAGE, NEW_IMAGE))


@pytest.fixture
def example(tmp_path_factory, cluster, start_sidecar):
    """A sidecar with the example's policy, and an executor."""
    sidecar = start_sidecar(POLICY, people=[ALICE, BOB])
    with running_example(tmp_path_factory.mktemp("example"), cluster, sidecar) as running:
        yield running
