"""A Kubernetes API server with RBAC, its etcd, and the Deployment controller. No pod ever runs."""

import json
import secrets
from contextlib import ExitStack, contextmanager

from support.process import Process, environment, eventually, free_ports, program, run


class Kubernetes:
    def __init__(self, folder, port):
        self.folder = folder
        self.server = f"https://127.0.0.1:{port}"
        self.ca_file = folder / "certs/apiserver.crt"

    def add_user(self, user, token):
        """Writes a token file and a throw-away kubeconfig."""
        self.token_file(user).write_text(token)
        cluster = {"server": self.server, "certificate-authority": str(self.ca_file)}
        config = {
            "apiVersion": "v1",
            "kind": "Config",
            "clusters": [{"name": "test", "cluster": cluster}],
            "users": [{"name": user, "user": {"token": token}}],
            "contexts": [{"name": "test", "context": {"cluster": "test", "user": user}}],
            "current-context": "test",
        }
        self.kubeconfig(user).write_text(json.dumps(config))

    def token_file(self, user):
        return self.folder / f"{user}.token"

    def kubeconfig(self, user):
        return self.folder / f"{user}.kubeconfig"

    def kubectl(self, *words, user="admin", stdin="", check=True):
        argv = [program("kubectl"), f"--kubeconfig={self.kubeconfig(user)}", *words]
        return run(argv, environment(self.folder), stdin=stdin, check=check)

    def get(self, path):
        return json.loads(self.kubectl("get", "--raw", path).stdout)

    def settled(self, namespace, name):
        """The Deployment, once its controller has seen the last change."""

        def probe():
            found = self.get(f"/apis/apps/v1/namespaces/{namespace}/deployments/{name}")
            return found["status"].get("observedGeneration") == found["metadata"]["generation"] and found

        return eventually(f"the controller to see {namespace}/{name}", probe)

    def snapshot(self):
        """Every Deployment's spec, and its generation, which rises with each edit."""
        items = self.get("/apis/apps/v1/deployments")["items"]
        return {item["metadata"]["uid"]: (item["metadata"]["generation"], item["spec"]) for item in items}


@contextmanager
def running_kubernetes(folder):
    client_port, peer_port, port = free_ports(3)
    etcd_url, peer_url = f"http://127.0.0.1:{client_port}", f"http://127.0.0.1:{peer_port}"
    cluster, token, env = Kubernetes(folder, port), secrets.token_hex(32), environment(folder)
    cluster.add_user("admin", token)
    (folder / "users.csv").write_text(f"{token},admin,admin,system:masters\n")
    run([program("openssl"), "genrsa", "-out", folder / "accounts.key", "2048"], env)

    with ExitStack() as stack:

        def start(name, *flags):
            return stack.enter_context(Process([program(name), *flags], env, folder / f"{name}.log"))

        start(
            "etcd",
            f"--data-dir={folder}/etcd",
            f"--listen-client-urls={etcd_url}",
            f"--advertise-client-urls={etcd_url}",
            f"--listen-peer-urls={peer_url}",
            f"--initial-advertise-peer-urls={peer_url}",
            f"--initial-cluster=default={peer_url}",
        )
        api_server = start(
            "kube-apiserver",
            f"--etcd-servers={etcd_url}",
            "--bind-address=127.0.0.1",
            "--advertise-address=127.0.0.1",
            f"--secure-port={port}",
            "--endpoint-reconciler-type=none",
            "--service-cluster-ip-range=10.0.0.0/24",
            f"--cert-dir={folder}/certs",
            "--authorization-mode=RBAC",
            f"--token-auth-file={folder}/users.csv",
            f"--service-account-issuer={cluster.server}",
            f"--service-account-key-file={folder}/accounts.key",
            f"--service-account-signing-key-file={folder}/accounts.key",
        )
        api_server.until("it was ready", lambda: cluster.kubectl("get", "--raw=/readyz", check=False).returncode == 0)
        start(
            "kube-controller-manager",
            f"--kubeconfig={cluster.kubeconfig('admin')}",
            "--controllers=deployment",
            "--leader-elect=false",
            "--secure-port=0",
        )
        yield cluster
