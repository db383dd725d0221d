"""Finds the sidecar and the credential, as the command line does."""

import ipaddress
import os
import re
import ssl
from dataclasses import dataclass
from pathlib import Path
from typing import Literal
from urllib.parse import quote

import grpc

from sayso._errors import SidecarError

Credential = Literal["agent", "approver", "executor", "admin"]
PathArgument = str | os.PathLike[str]

_HOST_AND_PORT = re.compile(r"(\[[0-9A-Fa-f:.]+\]|[\w.-]+):\d{1,5}", re.ASCII)
_CHANNEL_OPTIONS: dict[str, int | str] = {
    # A check whose answer was lost may have spent an approval.
    "grpc.enable_retries": 0,
    "grpc.service_config_disable_resolution": 1,
    # A new channel does not inherit another's backoff.
    "grpc.use_local_subchannel_pool": 1,
}


@dataclass(frozen=True)
class Options:
    """What the program chose. The environment supplies the rest."""

    address: str | None = None
    token_file: PathArgument | None = None
    state_dir: PathArgument | None = None
    tls: bool | None = None
    tls_ca: PathArgument | None = None
    allow_plaintext: bool | None = None


class Endpoint:
    def __init__(self, options: Options) -> None:
        self._state_dir = _path(options.state_dir, "SAYSO_STATE_DIR")
        self.token_file = _path(options.token_file, "SAYSO_TOKEN_FILE")
        self._tls_ca = _path(options.tls_ca, "SAYSO_TLS_CA")
        self.address = (
            options.address
            or os.environ.get("SAYSO_ADDRESS")
            or f"unix://{_path(None, 'SAYSO_SOCKET') or self._state() / 'sayso.sock'}"
        )
        self._socket = self.address.removeprefix("unix://") if self.address.startswith("unix://") else ""
        self._local, self.tls = True, False
        if self._socket:
            return
        tcp = _HOST_AND_PORT.fullmatch(self.address)
        if not tcp:
            # The address is not quoted: a URL may hold a password.
            raise ValueError("the sidecar's address must be host:port or unix:///path")
        if not self.token_file:
            # Any local user could listen on a port and collect a token that was sent unasked.
            raise ValueError(f"{self.address} is a TCP address: pass token_file, or set SAYSO_TOKEN_FILE")
        self._local = _is_loopback(tcp[1])
        plaintext = self._local or _switch(options.allow_plaintext, "SAYSO_ALLOW_PLAINTEXT")
        self.tls = bool(self._tls_ca) or _switch(options.tls, "SAYSO_TLS") or not plaintext

    def open(self) -> grpc.Channel:
        options, target = dict(_CHANNEL_OPTIONS), f"dns:///{self.address}"
        if self._local:
            options["grpc.enable_http_proxy"] = 0
        if self._socket:
            # grpcio would send the path, which HTTP/2 refuses.
            options["grpc.default_authority"] = "localhost"
            target = f"unix:{quote(os.fsencode(Path(self._socket).absolute()))}"
        if not self.tls:
            return grpc.insecure_channel(target, list(options.items()))
        roots = self._tls_ca or ssl.get_default_verify_paths().cafile
        credentials = grpc.ssl_channel_credentials(_read(Path(roots), "certificates") if roots else None)
        return grpc.secure_channel(target, credentials, list(options.items()))

    def metadata(self, credential: Credential) -> tuple[tuple[str, str], ...] | None:
        """Reads the token afresh, so that it can be rotated."""
        if not self.token_file and credential == "agent":
            return None
        path = self.token_file or self._state() / "tokens" / f"{credential}.token"
        token = _read(path, "a token").strip()
        if not re.fullmatch(rb"[!-~]+", token):
            raise SidecarError(f"{path} should hold one token and nothing else", "unauthenticated")
        return (("authorization", f"Bearer {token.decode()}"),)

    def _state(self) -> Path:
        if self._state_dir:
            return self._state_dir
        base = Path(os.environ.get("XDG_STATE_HOME", ""))
        return (base if base.is_absolute() else Path.home() / ".local/state") / "sayso"


def _read(path: Path, what: str) -> bytes:
    try:
        return path.read_bytes()
    except OSError as error:
        raise SidecarError(f"cannot read {what} from {path}: {error.strerror}", "unauthenticated") from None


def _path(given: PathArgument | None, variable: str) -> Path | None:
    path = given or os.environ.get(variable)
    return Path(path).absolute() if path else None


def _switch(given: bool | None, variable: str) -> bool:
    if given is not None:
        return given
    text = os.environ.get(variable) or "false"
    if text not in ("true", "false"):
        raise ValueError(f"{variable} must be true or false")
    return text == "true"


def _is_loopback(host: str) -> bool:
    try:
        return ipaddress.ip_address(host.strip("[]")).is_loopback
    except ValueError:
        return host.lower() == "localhost"
