"""The three Kubernetes requests that the tools need."""

import argparse
import http.client
import json
import ssl
from dataclasses import dataclass
from pathlib import Path
from typing import Self
from urllib.parse import urlencode, urlsplit

from calls import CallError, Json, is_name

TIMEOUT_SECONDS = 30


@dataclass(frozen=True)
class Cluster:
    server: str
    ca_file: Path
    token_file: Path

    @staticmethod
    def add_flags(parser: argparse.ArgumentParser) -> None:
        parser.add_argument("--kube-server", required=True, type=https_host, help="the API server, https://host:port")
        parser.add_argument("--kube-ca", required=True, type=Path, help="the API server's CA certificate")
        parser.add_argument("--kube-token", required=True, type=Path, help="a file with the service account's token")

    @classmethod
    def from_flags(cls, flags: argparse.Namespace) -> Self:
        return cls(flags.kube_server, flags.kube_ca, flags.kube_token)

    def deployment(self, namespace: str, name: str) -> Json:
        return self._request("GET", apps_path(namespace, "deployments", name))

    def replica_sets(self, deployment: Json) -> list[Json]:
        """Those that the Deployment owns. Labels alone would also match a look-alike."""
        metadata = deployment["metadata"]
        labels = deployment["spec"]["selector"].get("matchLabels", {})
        query = urlencode({"labelSelector": ",".join(f"{key}={value}" for key, value in labels.items())})
        found = self._request("GET", f"{apps_path(metadata['namespace'], 'replicasets')}?{query}")
        return [
            item
            for item in found["items"]
            if any(owner["uid"] == metadata["uid"] for owner in item["metadata"].get("ownerReferences", []))
        ]

    def patch(self, deployment: Json, path: str, value: object) -> None:
        """Sets one field, unless the Deployment has been edited or replaced since it was read."""
        metadata = deployment["metadata"]
        operations = [
            {"op": "test", "path": "/metadata/uid", "value": metadata["uid"]},
            {"op": "test", "path": "/metadata/generation", "value": metadata["generation"]},
            {"op": "replace", "path": path, "value": value},
        ]
        self._request("PATCH", apps_path(metadata["namespace"], "deployments", metadata["name"]), operations)

    def _request(self, method: str, path: str, body: object = None) -> Json:
        try:
            # Read each time, since service account tokens rotate.
            headers = {"Authorization": f"Bearer {self.token_file.read_text().strip()}"}
            context = ssl.create_default_context(cafile=self.ca_file)
        except OSError as error:
            raise CallError(f"cannot read --kube-token or --kube-ca: {error}") from error
        if body is not None:
            headers["Content-Type"] = "application/json-patch+json"
        connection = http.client.HTTPSConnection(self.server, timeout=TIMEOUT_SECONDS, context=context)
        try:
            connection.request(method, path, None if body is None else json.dumps(body), headers)
            response = connection.getresponse()
            answer: Json = json.load(response)
        except (OSError, http.client.HTTPException, json.JSONDecodeError) as error:
            doubt = "" if method == "GET" else "; the change may or may not have been made"
            raise CallError(f"no answer from the cluster ({error}){doubt}") from error
        finally:
            connection.close()
        if response.status != http.client.OK:
            raise CallError(f"the cluster answered {response.status}: {answer.get('message', response.reason)}")
        return answer


def https_host(url: str) -> str:
    parts = urlsplit(url)
    if parts.scheme != "https" or not parts.netloc or parts.path.strip("/"):
        raise argparse.ArgumentTypeError("expected https://host:port")
    return parts.netloc


def apps_path(*names: str) -> str:
    if not all(map(is_name, names)):
        raise CallError("that is not a Kubernetes name")
    return "/apis/apps/v1/namespaces/" + "/".join(names)
