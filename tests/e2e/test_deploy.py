"""What is in deploy/, against a real API server, Compose, promtool, PostgreSQL and the binary. No container runs."""

import copy
import json
import re
import shutil
import stat
from contextlib import ExitStack
from pathlib import Path

import pytest

from chat.google_chat import PROJECT, GoogleChat
from chat.slack_socket import SlackSocket
from support.deploy import DEPLOY, DRY_RUN, Container, Pod, as_user, one, project, tool
from support.process import ROOT, environment, eventually, run
from support.sidecar import ALICE, SAYSO, running_sidecar

ALERTS = (DEPLOY / "alerts.yaml").read_text()
DOCKERFILE = (DEPLOY / "Dockerfile").read_text()
OPERATIONS = (ROOT / "docs/operations.md").read_text()
CHAT = (ROOT / "docs/chat.md").read_text()
FRONTENDS = ["slack", "google-chat"]


@pytest.fixture
def start_pod(machine, manifests):
    with ExitStack() as stack:
        yield lambda name: stack.enter_context(Pod(machine, manifests[name]).running())


def scaling(namespace):
    return ["scale_deployment", json.dumps({"namespace": namespace, "replicas": 5})]


def approved_grant(machine, call, *, raise_on, approve_on, run_on):
    check = ["check", *call, "--subject", ALICE]
    held = raise_on(*check)
    assert held["verdict"] == "VERDICT_APPROVAL_REQUIRED", held
    machine.call(approve_on, "approver", "approve", "--yes", "--subject", ALICE, held["approval"]["id"])
    check += ["--approval-id", held["approval"]["id"]]
    allowed = run_on(*check)
    assert allowed["verdict"] == "VERDICT_ALLOW", allowed
    assert raise_on(*check)["reason"] == "REASON_APPROVAL_USED"
    return allowed["grant"]


@pytest.mark.parametrize("name", ["agent", "executor", *FRONTENDS])
def test_the_api_server_accepts_the_pod_as_restricted_and_would_refuse_a_looser_one(kubernetes, manifests, name):
    assert one(manifests[name], "Namespace")["metadata"]["labels"]["pod-security.kubernetes.io/enforce"] == "restricted"
    deployment = copy.deepcopy(one(manifests[name], "Deployment"))
    [sayso] = deployment["spec"]["template"]["spec"]["containers" if name in FRONTENDS else "initContainers"]
    assert name in FRONTENDS or sayso["restartPolicy"] == "Always"
    sayso["securityContext"]["allowPrivilegeEscalation"] = True
    refused = kubernetes.kubectl(*DRY_RUN, "-f", "-", stdin=json.dumps(deployment), check=False)
    assert refused.returncode != 0
    assert 'violate PodSecurity "restricted' in refused.stderr


def test_the_agent_gets_the_socket_and_nothing_else(manifests):
    pod = one(manifests["agent"], "Deployment")["spec"]["template"]["spec"]
    [sidecar], [agent] = pod["initContainers"], pod["containers"]
    assert agent["volumeMounts"] == [{"name": "sayso-socket", "mountPath": "/run/sayso", "readOnly": True}]
    assert "secret" not in json.dumps(agent).lower()
    assert agent["securityContext"]["runAsUser"] != sidecar["securityContext"]["runAsUser"]
    assert pod["automountServiceAccountToken"] is False
    assert not pod.get("shareProcessNamespace")


def test_the_executor_gets_the_socket_and_its_own_token(machine, manifests):
    mounts = Pod(machine, manifests["executor"]).main.mounts
    assert set(mounts) == {"/run/sayso", "/etc/executor"}
    assert [path.name for path in mounts["/etc/executor"].glob("[!.]*")] == ["executor.token"]


@pytest.mark.parametrize("name", ["agent", "executor", "google-chat"])
def test_the_service_and_the_network_policy_fit_the_pod(manifests, name):
    pod = one(manifests[name], "Deployment")["spec"]["template"]
    service, policy = (one(manifests[name], kind)["spec"] for kind in ["Service", "NetworkPolicy"])
    for selector in [service["selector"], policy["podSelector"]["matchLabels"]]:
        assert selector.items() <= pod["metadata"]["labels"].items()
    containers = pod["spec"].get("initContainers", []) + pod["spec"]["containers"]
    declared = {port["containerPort"] for container in containers for port in container.get("ports", [])}
    admitted = {port["port"] for rule in policy["ingress"] for port in rule["ports"]}
    assert {port["targetPort"] for port in service["ports"]} <= admitted <= declared


def test_pods_hold_approve_run_and_redeem_a_call(machine, manifests, start_pod):
    first, second, executor = start_pod("agent"), start_pod("agent"), start_pod("executor")
    service = {port["name"]: port["targetPort"] for port in one(manifests["agent"], "Service")["spec"]["ports"]}

    def redeem(call):
        port = second.sidecar.ports[service["grpc"]]
        grant = approved_grant(machine, call, raise_on=first.main.call, approve_on=port, run_on=second.main.call)
        return executor.main.redeem(call, grant)

    assert redeem(scaling("web"))["verdict"] == "VERDICT_ALLOW"
    assert redeem(scaling("billing"))["reason"] == "REASON_RULE_DENIED"
    assert executor.main.run("freezes").returncode == 2

    socket = first.main.path(Path("/run/sayso/sayso.sock")).stat()
    assert stat.S_IMODE(socket.st_mode) == 0o660
    assert socket.st_gid == first.volumes["sayso-socket"].stat().st_gid
    for pod in [first, second, executor]:
        assert pod.passes("readinessProbe")
        assert pod.passes("livenessProbe")
        assert pod.sidecar.run("status", "--token-file", "/etc/sayso/tokens/admin.token").returncode == 0
        pod.process.child.terminate()
        assert pod.process.wait() == 0
        assert not re.search("WARN|ERROR", pod.process.output())


@pytest.mark.parametrize("name", FRONTENDS)
def test_a_frontend_runs_alone_and_the_sidecars_admit_it(manifests, name):
    deployment, policy = (one(manifests[name], kind)["spec"] for kind in ["Deployment", "NetworkPolicy"])
    assert (deployment["replicas"], deployment["strategy"]["type"]) == (1, "Recreate")
    assert deployment["template"]["spec"]["automountServiceAccountToken"] is False
    assert policy["podSelector"]["matchLabels"].items() <= deployment["template"]["metadata"]["labels"].items()
    assert policy["policyTypes"] == ["Ingress"]
    assert ("ingress" in policy) == (name == "google-chat")

    labels = one(manifests[name], "Namespace")["metadata"]["labels"]
    admitted = {
        port["port"]
        for rule in one(manifests["agent"], "NetworkPolicy")["spec"]["ingress"]
        if any(peer["namespaceSelector"]["matchLabels"].items() <= labels.items() for peer in rule["from"])
        for port in rule["ports"]
    }
    assert 7420 in admitted


@pytest.mark.parametrize(("name", "kind"), [("slack", SlackSocket), ("google-chat", GoogleChat)])
def test_a_frontends_pod_posts_a_card_and_records_a_click(machine, manifests, start_pod, tmp_path, name, kind):
    agent, sidecars = start_pod("agent"), one(manifests["agent"], "Service")["metadata"]
    with kind(tmp_path) as service:
        client = {
            "approver.token": machine.files("tokens")["approver.token"],
            "ca.crt": machine.files("tls")["tls.crt"],
        }
        own = {path.name: path.read_text() for path in tmp_path.iterdir()}
        pod = Pod(machine, manifests[name], {"sayso-client": client, f"sayso-{name}": own})
        assert pod.main.env["SAYSO_ADDRESS"] == f"{sidecars['name']}.{sidecars['namespace']}.svc:7420"
        pod.main.env["SAYSO_ADDRESS"] = f"127.0.0.1:{agent.sidecar.ports[7420]}"
        urls = [flag for flag in service.flags() if "-url=" in flag]
        call = ["check", *scaling("web"), "--subject", ALICE, "--conversation", service.conversation(service.CHANNEL)]

        with pod.main.start([*pod.main_spec["args"], *urls]) as frontend:
            frontend.until("it was ready", lambda: frontend.logged("ready"))
            if name == "google-chat":
                assert pod.main.env["SAYSO_GOOGLE_PROJECT_NUMBER"] == PROJECT
                probe = pod.main_spec["readinessProbe"]["httpGet"]
                assert machine.get(pod.main.ports[probe["port"]], probe["path"])
                [route] = one(manifests[name], "Ingress")["spec"]["rules"][0]["http"]["paths"]
                [port] = one(manifests[name], "Service")["spec"]["ports"]
                assert route["path"] == "/google-chat/events"
                assert route["backend"]["service"] == {"name": name, "port": {"name": port["name"]}}
                service.address = f"127.0.0.1:{pod.main.ports[port['targetPort']]}"
            code = agent.main.call(*call)["approval"]["code"]
            [card] = frontend.until("a card", lambda: [card for card in service.cards() if code in card.view.text])
            service.send(service.click(ALICE, card, card.view.buttons["Approve"]))
            frontend.until("it was approved", lambda: "Approved by" in card.view.text)
        assert agent.main.call(*call)["verdict"] == "VERDICT_ALLOW"
        assert not service.violations


def test_a_changed_config_map_is_in_force_without_a_rollout(start_pod):
    pod = start_pod("agent")
    read = ["check", "list_pods", "{}"]
    assert pod.main.call(*read)["verdict"] == "VERDICT_ALLOW"
    assert not any("subPath" in mount for mount in pod.sidecar_spec["volumeMounts"])
    # Found under its plain name: one with a hash of the content would change the pod's template.
    policy = pod.maps["sayso-policy"]["policy.yaml"]
    project(pod.volumes["sayso-policy"], {"policy.yaml": policy.replace("list_pods", "list_nodes")}, 0o644, pod.group)
    eventually("the new policy", lambda: pod.main.call(*read)["reason"] == "REASON_UNKNOWN_TOOL")


def compose_container(machine, service):
    user, group = map(int, re.search(r"^USER (\d+):(\d+)$", DOCKERFILE, re.MULTILINE).groups())
    mounts = {}
    for volume in service["volumes"]:
        if volume["type"] == "bind":
            # A bind mount skips the folders above its source.
            mounts[volume["target"]] = shutil.copytree(volume["source"], machine.new_folder() / "bound")
        else:
            assert f"install -d -o {user} -g {group} -m 0700 {volume['target']}\n" in DOCKERFILE
            mounts[volume["target"]] = machine.new_folder(0o700, user, group)
    return Container(machine, as_user(user, group), service["environment"], mounts)


def test_the_compose_sidecars_share_an_approval(machine):
    argv = [tool("docker-compose"), f"--file={machine.deploy}/compose.yaml", "config", "--format=json"]
    config = run(argv, environment(machine.folder))
    assert not config.stderr
    services = json.loads(config.stdout)["services"]
    assert {port["host_ip"] for service in services.values() for port in service.get("ports", [])} == {"127.0.0.1"}

    with ExitStack() as stack:

        def start(service):
            container = compose_container(machine, service)
            assert {port["target"] for port in service["ports"]} == set(container.ports)
            process = stack.enter_context(container.start(service["command"]))
            _, _, *healthcheck = service["healthcheck"]["test"]
            process.until("it was healthy", lambda: container.run(*healthcheck).returncode == 0)
            return container.ports[7420]

        a, b = start(services["sayso-a"]), start(services["sayso-b"])

        def agent(port):
            return lambda *words: machine.call(port, "agent", *words)

        assert approved_grant(machine, scaling("checkout"), raise_on=agent(a), approve_on=b, run_on=agent(b))


@pytest.mark.parametrize(("restored", "reason"), [(["audit"], "APPROVAL_EXPIRED"), (["audit", "store"], "APPROVED")])
def test_a_lone_sidecar_revives_a_spent_approval_only_if_its_store_is_restored(tmp_path_factory, restored, reason):
    policy = (DEPLOY / "kubernetes/agent/policy/policy.yaml").read_text()
    old, new = tmp_path_factory.mktemp("old"), tmp_path_factory.mktemp("new")
    with running_sidecar(old, policy, [ALICE]) as sidecar:
        approval = sidecar.check("scale_deployment", {}, "--subject", ALICE)["approval"]
        sidecar.approve(approval, sidecar.token(f"person.{ALICE}"))
        for name in restored:
            shutil.copytree(old / "state" / name, new / "state" / name)
        retry = ["scale_deployment", {}, "--approval-id", approval["id"]]
        assert sidecar.check(*retry)["verdict"] == "VERDICT_ALLOW"
    with running_sidecar(new, policy) as sidecar:
        assert sidecar.check(*retry)["reason"] == f"REASON_{reason}"


def test_secrets_are_private_and_never_overwritten(machine):
    before = machine.files("tokens")
    assert run([machine.deploy / "make-secrets"], environment(machine.folder), check=False).returncode == 1
    assert machine.files("tokens") == before
    assert stat.S_IMODE(machine.secrets.stat().st_mode) == 0o700


def test_the_build_context_holds_what_cargo_reads():
    kept = {line[1:] for line in (ROOT / ".dockerignore").read_text().splitlines() if line.startswith("!")}
    assert kept == {"Cargo.toml", "Cargo.lock", "build.rs", "benches", "core", "proto", "src"}
    for source in [*(ROOT / "src").rglob("*.rs"), *(ROOT / "core/src").rglob("*.rs")]:
        for name in re.findall(r'include_(?:str|bytes)!\("([^"]+)"', source.read_text()):
            assert (source.parent / name).resolve().relative_to(ROOT).parts[0] in kept, f"{source} embeds {name}"
    version = re.search(r'rust-version = "(.+)"', (ROOT / "Cargo.toml").read_text())[1]
    assert f"FROM rust:{version}-" in DOCKERFILE


def test_every_variable_exists(tmp_path):
    """The binary ignores a misspelt one. Flags need no such test, since it refuses those."""
    texts = [path.read_text() for path in [*DEPLOY.rglob("*.yaml"), *DEPLOY.rglob("*.tpl")]] + [
        DOCKERFILE,
        OPERATIONS,
        CHAT,
    ]
    named = set(re.findall(r"SAYSO_[A-Z_]+", "\n".join(texts)))
    helps = [
        run([SAYSO, command, "--help"], environment(tmp_path)).stdout for command in ["serve", "check", *FRONTENDS]
    ]
    assert "SAYSO_STORE" in named
    assert named <= set(re.findall(r"\[env:\s+(SAYSO_[A-Z_]+)", "\n".join(helps)))


def test_every_metric_and_label_value_in_the_alerts_exists(machine, start_pod):
    pod = start_pod("executor")
    assert pod.sidecar.run("check", *scaling("web")).returncode == 1
    assert pod.main.redeem(scaling("web"), "a.b.c")["reason"] == "REASON_GRANT_INVALID"
    assert pod.main.run("freezes").returncode == 2
    assert pod.sidecar.run("freezes", "--token-file", "/etc/sayso/store/password").returncode == 2
    page = machine.get(pod.sidecar.ports[7421], "/metrics", tls=True)

    named = set(re.findall(r"\bsayso_\w+", ALERTS + OPERATIONS))
    assert "sayso_store_ok" in named
    assert named <= set(re.findall(r"^sayso_\w+", page, re.MULTILINE))
    assert 'reason="grant_invalid"' in page
    for code in re.search(r'code=~"(.+?)"', ALERTS)[1].split("|"):
        assert f'code="{code}"' in page
    proto = (ROOT / "proto/sayso/v1/sayso.proto").read_text()
    for reason in "|".join(re.findall(r'reason=~?"(.+?)"', ALERTS)).split("|"):
        assert f"REASON_{reason.upper()} =" in proto


def test_each_alert_fires_when_it_should_and_is_explained(tmp_path):
    run([tool("promtool"), "check", "rules", DEPLOY / "alerts.yaml"], environment(tmp_path))
    run([tool("promtool"), "test", "rules", DEPLOY / "alerts.test.yaml"], environment(tmp_path))
    alerts = set(re.findall(r"alert: (\w+)", ALERTS))
    assert alerts == set(re.findall(r'alertname="(\w+)"', (DEPLOY / "alerts.test.yaml").read_text()))
    assert alerts == set(re.findall(r"^\| `(Sayso\w+)`", OPERATIONS, re.MULTILINE))
