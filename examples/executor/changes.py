"""Works out from the cluster what a tool would change. The agent shows the result, and the executor applies it."""

from copy import deepcopy
from dataclasses import dataclass
from datetime import UTC, datetime

from calls import RESTART, ROLLBACK, SCALE, Call, CallError, Json
from cluster import Cluster


@dataclass(frozen=True)
class Change:
    call: Call
    before: str
    after: str
    deployment: Json
    path: str
    value: object


def plan(cluster: Cluster, tool: str, wanted: Json) -> Change:
    """Reads the Deployment's name and the target from `wanted`, and everything else from the cluster."""
    deployment = cluster.deployment(wanted["namespace"], wanted["name"])
    if tool == SCALE:
        return scale(deployment, wanted["to_replicas"])
    if deployment["spec"].get("paused"):
        raise CallError("the Deployment is paused")
    # Until then, its revision number describes an older template.
    if deployment["status"].get("observedGeneration") != deployment["metadata"]["generation"]:
        raise CallError("the Deployment has just changed, and its controller has not caught up")
    if tool == RESTART:
        return restart(deployment)
    return rollback(deployment, cluster.replica_sets(deployment), wanted["to_revision"])


def scale(deployment: Json, replicas: int) -> Change:
    current = deployment["spec"]["replicas"]
    call = call_on(deployment, SCALE, from_replicas=current, to_replicas=replicas)
    return Change(call, f"replicas: {current}", f"replicas: {replicas}", deployment, "/spec/replicas", replicas)


def restart(deployment: Json) -> Change:
    current = revision(deployment)
    template = deepcopy(deployment["spec"]["template"])
    annotations = template["metadata"].setdefault("annotations", {})
    annotations["kubectl.kubernetes.io/restartedAt"] = datetime.now(UTC).isoformat()
    call = call_on(deployment, RESTART, from_revision=current)
    before, after = describe(current, images(deployment)), describe(current + 1, images(deployment))
    return Change(call, before, after, deployment, "/spec/template", template)


def rollback(deployment: Json, replica_sets: list[Json], to_revision: int) -> Change:
    current = revision(deployment)
    target = next((item for item in replica_sets if revision(item) == to_revision), None)
    if target is None or to_revision >= current:
        raise CallError(f"the Deployment has no earlier revision {to_revision}")
    template = deepcopy(target["spec"]["template"])
    template["metadata"]["labels"].pop("pod-template-hash", None)
    call = call_on(
        deployment,
        ROLLBACK,
        from_revision=current,
        from_images=images(deployment),
        to_revision=to_revision,
        to_images=images(target),
    )
    before, after = describe(current, images(deployment)), describe(to_revision, images(target))
    return Change(call, before, after, deployment, "/spec/template", template)


def call_on(deployment: Json, tool: str, **args: object) -> Call:
    metadata = deployment["metadata"]
    return Call(tool, {"namespace": metadata["namespace"], "name": metadata["name"], **args})


def revision(resource: Json) -> int:
    return int(resource["metadata"].get("annotations", {}).get("deployment.kubernetes.io/revision", 0))


def images(resource: Json) -> list[str]:
    pod = resource["spec"]["template"]["spec"]
    return [container["image"] for container in pod.get("initContainers", []) + pod["containers"]]


def describe(number: int, image_names: list[str]) -> str:
    return "\n".join([f"revision: {number}", *(f"image: {image}" for image in image_names)])
