"""The Helm chart, with the real helm, API server, PostgreSQL and binary. No container runs."""

import json
import shutil
import tomllib

import pytest
import yaml

from support.deploy import DEPLOY, DRY_RUN, Pod, one, project, tool
from support.process import ROOT, environment, eventually, run

CHART = DEPLOY / "helm/sayso"
COMPONENTS = ["agent", "executor", "slack", "google-chat"]
POLICY = {"policy": {"files": {"policy.yaml": "version: 1\n"}}}
NAMESPACE = "sayso-helm"
TEAM_DEPLOYMENT = (DEPLOY / "helm/example/templates/deployment.yaml").read_text()
SOCKET_MOUNT = "- {name: sayso-socket, mountPath: /run/sayso, readOnly: true}"


@pytest.fixture
def helm(tmp_path):
    return lambda *words, **options: run([tool("helm"), *words], environment(tmp_path), **options)


@pytest.fixture
def template(helm):
    """Renders the chart with the example's values, and these over them."""

    def template(values, check=True):
        files = [f"--values={DEPLOY}/helm/example-values.yaml", "--values=-"]
        return helm("template", CHART, *files, stdin=json.dumps(values, ensure_ascii=False), check=check)

    return template


@pytest.fixture(scope="module")
def accept(kubernetes):
    """The objects as the API server would store them, at the restricted level."""
    levels = [f"pod-security.kubernetes.io/{mode}=restricted" for mode in ["enforce", "warn"]]
    kubernetes.kubectl("create", "namespace", NAMESPACE)
    kubernetes.kubectl("label", "namespace", NAMESPACE, *levels)

    def accept(rendered, namespace=NAMESPACE):
        done = kubernetes.kubectl(*DRY_RUN, "-n", namespace, "-f", "-", stdin=rendered.stdout)
        return json.loads(done.stdout)["items"]

    return accept


@pytest.fixture(scope="module")
def team_chart(tmp_path_factory):
    folder = tmp_path_factory.mktemp("team")
    chart = shutil.copytree(DEPLOY, folder / "deploy", symlinks=True, ignore=shutil.ignore_patterns("secrets"))
    chart /= "helm/example"
    run([tool("helm"), "dependency", "update", chart], environment(folder))
    return chart


@pytest.fixture
def edited_team_chart(team_chart, tmp_path):
    def edit(old, new):
        assert old in TEAM_DEPLOYMENT
        chart = shutil.copytree(team_chart, tmp_path / "edited")
        (chart / "templates/deployment.yaml").write_text(TEAM_DEPLOYMENT.replace(old, new))
        return chart

    return edit


def parsed(rendered):
    return [item for item in yaml.safe_load_all(rendered.stdout) if item]


def pod_of(objects, kind="Deployment"):
    return one(objects, kind)["spec"]["template"]


def test_the_plain_manifests_are_what_the_chart_writes(tmp_path):
    def files(deploy):
        return {path.relative_to(deploy): path.read_text() for path in (deploy / "kubernetes").rglob("*.yaml")}

    copy = shutil.copytree(DEPLOY, tmp_path / "deploy", ignore=shutil.ignore_patterns("secrets"))
    env = environment(tmp_path)
    run([copy / "render-manifests"], env | {"PATH": f"{tool('helm').removesuffix('/helm')}:{env['PATH']}"})
    assert files(copy) == files(DEPLOY), "change the chart, and run deploy/render-manifests"


@pytest.mark.parametrize("component", COMPONENTS)
def test_helm_and_kustomize_give_the_api_server_the_same_objects(template, accept, manifests, component):
    """So what test_deploy.py shows of the plain manifests holds for the chart."""

    def comparable(objects):
        # Each has its own way to replace the pods when the fleet's variables change.
        text = json.dumps([item for item in objects if item["kind"] != "Namespace"])
        for name in [item["metadata"]["name"] for item in objects]:
            text = text.replace(name, "sayso-fleet") if name.startswith("sayso-fleet") else text
        found = {}
        for item in json.loads(text):
            metadata = item.pop("metadata")
            if item["kind"] == "Deployment":
                item["spec"]["template"]["metadata"].get("annotations", {}).pop("sayso/fleet-checksum", None)
                item["spec"]["template"]["metadata"].setdefault("annotations", {})
            found[item["kind"], metadata["name"]] = item | {"labels": metadata.get("labels")}
        return found

    plain = manifests[component]
    files = next((item["data"] for item in plain if item["metadata"]["name"] == "sayso-policy"), {})
    rendered = template({"component": component, "policy": {"files": files}})
    assert comparable(accept(rendered, one(plain, "Namespace")["metadata"]["name"])) == comparable(plain)


def test_the_chart_passes_lint_and_has_the_products_version(helm):
    helm("lint", "--strict", CHART)
    chart = yaml.safe_load((CHART / "Chart.yaml").read_text())
    version = tomllib.loads((ROOT / "Cargo.toml").read_text())["workspace"]["package"]["version"]
    assert chart["version"] == chart["appVersion"] == version


@pytest.mark.parametrize("component", COMPONENTS)
def test_the_options_reach_a_restricted_pod(template, accept, component):
    secret = {"secretKeyRef": {"name": "otel", "key": "headers"}}
    env = [
        {"name": "OTEL_SERVICE_NAME", "value": "a: b\n---"},
        {"name": "OTEL_EXPORTER_OTLP_HEADERS", "valueFrom": secret},
    ]
    rule = {"ports": [{"port": 8080, "protocol": "TCP"}]}
    ca = {"name": "ca", "mountPath": "/etc/ca"}
    person = {"key": "alice", "path": "person.alice@example.com.token"}
    names = dict.fromkeys(["tokens", "key", "store", "tls", "client", "slack", "googleChat"], "own")
    values = POLICY | {
        "component": component,
        "name": "shop",
        "ipv6": True,
        "image": {"repository": "example.com/sayso", "tag": "2"},
        "pod": {"imagePullSecrets": [{"name": "pull"}], "nodeSelector": {"pool": "agents"}},
        "secrets": names | {"tokenItems": [person]},
        "sidecar": {"env": env, "volumes": [{"name": "ca", "configMap": {"name": "ca"}}], "volumeMounts": [ca]},
        "workload": {"args": ["--flag"], "env": [{"name": "MODEL", "value": "1"}], "replicas": 3},
        "executor": {"port": 9000},
        "frontend": {"env": env},
        "googleChat": {"ingress": {"className": "nginx", "annotations": {"a": "b"}}},
        "networkPolicy": {"ingress": [rule]},
    }
    objects = accept(template(values))
    pod, policy = pod_of(objects), one(objects, "NetworkPolicy")["spec"]
    spec = pod["spec"]
    [sayso] = spec.get("initContainers", spec["containers"])
    assert all(item["metadata"]["name"].startswith("shop") for item in objects)
    assert sayso["image"] == "example.com/sayso:2"
    assert all(variable in sayso["env"] for variable in env)
    assert "0.0.0.0" not in json.dumps(spec)
    assert values["pod"].items() <= spec.items()
    assert {volume["secret"]["secretName"] for volume in spec["volumes"] if "secret" in volume} == {"own"}
    assert policy["podSelector"]["matchLabels"].items() <= pod["metadata"]["labels"].items()
    if component != "slack":
        assert rule in policy["ingress"]
        assert one(objects, "Service")["spec"]["selector"].items() <= pod["metadata"]["labels"].items()
    if component == "google-chat":
        assert one(objects, "Ingress")["spec"]["ingressClassName"] == "nginx"
    if component == "executor":
        assert (
            one(objects, "Service")["spec"]["ports"][0]["targetPort"]
            == policy["ingress"][0]["ports"][0]["port"]
            == 9000
        )
    if component in ["agent", "executor"]:
        [main] = spec["containers"]
        assert (main["args"], main["env"][0]["name"]) == (["--flag"], "MODEL")
        assert ca in sayso["volumeMounts"]
        assert [volume["secret"]["items"] for volume in spec["volumes"] if volume["name"] == "sayso-tokens"] == [
            [person]
        ]
        # Or the Service of a release with the default name would select these pods too.
        assert pod["metadata"]["labels"]["sayso/sidecar"] != "true"

    bare = values | {"networkPolicy": {"enabled": False}, "googleChat": {"ingress": {"host": ""}}}
    assert not {"NetworkPolicy", "Ingress"} & {item["kind"] for item in parsed(template(bare))}


@pytest.mark.parametrize(
    ("values", "complaint"),
    [
        ({"sidecar": {"agnet": "ops"}}, "agnet"),
        ({"component": "teams"}, "component"),
        ({"sidecar": {"env": [{"name": "OTEL_SDK_DISABLED", "value": True}]}}, "sidecar.env"),
        ({"component": "executor", "executor": {"port": 7420}}, "executor.port"),
        ({"component": "google-chat", "googleChat": {"domain": ""}}, "googleChat.domain"),
        ({"policy": {"files": {"policy.yaml": "", "../org.yaml": ""}}}, "org.yaml"),
        ({"policy": {"files": {"policy.yaml": "", "a/b": "", "a__b": ""}}}, "a__b"),
        ({"policy": {"files": {"ops.yaml": ""}}}, "not in policy.files"),
        ({"sidecar": {"agent": ""}}, "set sidecar.agent and sidecar.store"),
        ({"sidecar": {"store": ""}}, "set sidecar.agent and sidecar.store"),
        ({"sidecar": {"store": "postgres://sayso:hunter2@db/sayso"}}, "holds a password"),
        ({"sidecar": {"store": "postgres://sayso@db/sayso?password=hunter2"}}, "holds a password"),
    ],
)
def test_a_mistake_in_the_values_is_named(template, values, complaint):
    refused = template(POLICY | values, check=False)
    assert refused.returncode != 0
    assert complaint in refused.stderr.replace("/", ".")
    assert "hunter2" not in refused.stderr


def test_a_new_database_replaces_the_pods_and_a_new_policy_does_not(template):
    before = pod_of(parsed(template(POLICY)))
    assert pod_of(parsed(template(POLICY | {"sidecar": {"store": "postgres://sayso@new/sayso"}}))) != before
    files = {"policy.yaml": '# {{ fail "run" }} \\ é 🙂\r\n---\nversion: 1\n', "org.yaml": ""}
    after = parsed(template({"policy": {"files": files}}))
    assert files in [item.get("data") for item in after]
    assert pod_of(after) == before


@pytest.mark.parametrize("shared", ["in the values", "in a ConfigMap of its own"])
def test_a_policy_includes_one_from_the_folder_above(template, accept, machine, shared):
    org = "version: 1\ntools: {list_pods: {level: read}}\n"
    own = "version: 1\ninclude: [../org.yaml]\nunlisted_tools: deny\n"
    policy, others = {"main": "ops/policy.yaml", "files": {"ops/policy.yaml": own}}, []
    if shared == "in the values":
        policy["files"]["org.yaml"] = org
    else:
        policy["configMaps"] = [{"name": "org"}]
        others = [{"kind": "ConfigMap", "metadata": {"name": "org"}, "data": {"org.yaml": org}}]
    with Pod(machine, accept(template({"policy": policy})) + others).running() as pod:
        read = ["check", "list_pods", "{}"]
        assert pod.main.call(*read)["verdict"] == "VERDICT_ALLOW"
        changed = {"ops/policy.yaml": own, "org.yaml": org.replace("list_pods", "list_nodes")}
        project(pod.volumes["sayso-policy"], changed, 0o644, pod.group)
        eventually("the new policy", lambda: pod.main.call(*read)["reason"] == "REASON_UNKNOWN_TOOL")


def test_a_teams_chart_installs_and_its_agent_is_answered(helm, team_chart, kubernetes, accept, machine):
    cluster = [f"--kubeconfig={kubernetes.kubeconfig('admin')}", f"--namespace={NAMESPACE}"]
    installed = helm("install", "team", team_chart, *cluster)
    try:
        assert "PodSecurity" not in installed.stderr
        objects = accept(helm("template", team_chart))
        stored = kubernetes.get(f"/apis/apps/v1/namespaces/{NAMESPACE}/deployments/shop")
        assert stored["spec"]["template"] == pod_of(objects)
    finally:
        helm("uninstall", "team", *cluster)
    assert one(objects, "Service")["spec"]["selector"].items() <= pod_of(objects)["metadata"]["labels"].items()
    with Pod(machine, objects).running() as pod:
        assert set(pod.main.mounts) == {"/run/sayso", "/tmp"}
        assert pod.main.call("check", "list_orders", "{}")["verdict"] == "VERDICT_ALLOW"


def test_a_teams_own_kind_and_settings_are_kept(helm, edited_team_chart, accept):
    chart = edited_team_chart(
        "      containers:",
        """\
      securityContext: {fsGroup: 1000660000}
      initContainers:
        - {name: migrate, image: shop, securityContext: {allowPrivilegeEscalation: false, capabilities: {drop: [ALL]}}}
      containers:""",
    )
    path = chart / "templates/deployment.yaml"
    path.write_text(path.read_text().replace("kind: Deployment", "kind: StatefulSet"))
    spec = pod_of(accept(helm("template", chart)), "StatefulSet")["spec"]
    assert [container["name"] for container in spec["initContainers"]] == ["sayso", "migrate"]
    assert spec["securityContext"]["fsGroup"] == 1000660000
    assert spec["automountServiceAccountToken"] is False


def test_a_teams_executor_is_selected_by_its_service_and_network_policy(helm, team_chart):
    objects = parsed(helm("template", team_chart, "--set=sayso.component=executor"))
    labels = pod_of(objects)["metadata"]["labels"].items()
    assert one(objects, "Service")["spec"]["selector"].items() <= labels
    assert one(objects, "NetworkPolicy")["spec"]["podSelector"]["matchLabels"].items() <= labels
    assert "needs the component" in helm("template", team_chart, "--set=sayso.component=none", check=False).stderr


@pytest.mark.parametrize(
    ("old", "new", "complaint"),
    [
        (SOCKET_MOUNT, "- {name: sayso-socket, mountPath: /run/sayso}", "shop mounts sayso-socket"),
        (SOCKET_MOUNT, "- {name: sayso-tokens, mountPath: /tokens, readOnly: true}", "shop mounts sayso-tokens"),
        ("automountServiceAccountToken: false", "shareProcessNamespace: true", "shareProcessNamespace"),
        ("{{- end }}", "---\nkind: Service\n{{- end }}", "one YAML document"),
        ("  template:", "  jobTemplate:", "has spec.template.spec"),
        ("{name: shop}\nspec", "{name: shop\nspec", "yaml: line"),
    ],
)
def test_a_teams_unsafe_or_unreadable_workload_is_refused(helm, edited_team_chart, old, new, complaint):
    refused = helm("template", edited_team_chart(old, new), check=False)
    assert refused.returncode != 0
    assert complaint in refused.stderr


def test_the_monitoring_holds_the_tested_files_and_fits_the_pod(helm, template, team_chart):
    """The Prometheus Operator's kinds are not in this API server."""
    flags = [f"--set=sayso.{name}.enabled=true" for name in ["alerts", "dashboard", "podMonitor"]]
    objects = parsed(helm("template", team_chart, *flags))
    assert one(objects, "PrometheusRule")["spec"] == yaml.safe_load((DEPLOY / "alerts.yaml").read_text())
    [dashboard] = [item for item in objects if item["metadata"].get("labels") == {"grafana_dashboard": "1"}]
    assert dashboard["data"] == {"sayso.json": (DEPLOY / "dashboard.json").read_text()}

    monitor, pod = one(objects, "PodMonitor")["spec"], pod_of(objects)
    [endpoint], [sidecar] = monitor["podMetricsEndpoints"], pod["spec"]["initContainers"]
    assert monitor["selector"]["matchLabels"].items() <= pod["metadata"]["labels"].items()
    assert {"name": endpoint["port"], "containerPort": 7421} in sidecar["ports"]
    assert {rule["targetLabel"]: rule["replacement"] for rule in endpoint["relabelings"]} == {
        "job": "sayso",
        "agent": "shop",
    }

    alone = template({"component": "none", "alerts": {"enabled": True}, "podMonitor": {"enabled": True}})
    assert [item["kind"] for item in parsed(alone)] == ["PrometheusRule"]
