"""A real OpenID provider, and a client that signs in to it as a browser would."""

import hashlib
import json
import secrets
import signal
from contextlib import contextmanager
from urllib.error import HTTPError
from urllib.parse import parse_qs, urlencode, urljoin, urlsplit
from urllib.request import HTTPCookieProcessor, HTTPRedirectHandler, ProxyHandler, build_opener

from support import jwt
from support.process import INSTALLED, PATIENCE_SECONDS, ROOT, Process, environment, program

AGENT_CLIENT, APPROVALS_CLIENT = "ops-agent", "sayso-approvals"


class NoRedirects(HTTPRedirectHandler):
    def redirect_request(self, *_):
        return None


class Browser:
    def __init__(self):
        self.opener = build_opener(ProxyHandler({}), HTTPCookieProcessor(), NoRedirects())

    def open(self, url, form=None):
        return self.opener.open(url, form and urlencode(form).encode(), PATIENCE_SECONDS)

    def json(self, url, form=None):
        with self.open(url, form) as response:
            return json.load(response)

    def redirect(self, url, form=None):
        try:
            self.open(url, form).close()
        except HTTPError as response:
            with response:
                if "Location" not in response.headers:
                    raise
                return urljoin(url, response.headers["Location"])
        raise AssertionError(f"{url} did not redirect")


class Provider:
    def __init__(self, process):
        self.process = process
        self.issuer = process.until("it was ready", lambda: process.logged("ready"))[0]["issuer"]
        self.metadata = Browser().json(f"{self.issuer}/.well-known/openid-configuration")

    def sign_in(self, person, client):
        """Runs the authorization code flow with PKCE, and returns the token endpoint's answer."""
        browser, verifier = Browser(), secrets.token_urlsafe(48)
        common = {"client_id": client, "redirect_uri": f"{self.issuer}/callback"}
        query = common | {
            "response_type": "code",
            "scope": "openid tools",
            "code_challenge": jwt.base64url(hashlib.sha256(verifier.encode()).digest()),
            "code_challenge_method": "S256",
        }
        page = browser.redirect(f"{self.metadata['authorization_endpoint']}?{urlencode(query)}")
        for form in [{"prompt": "login", "login": person, "password": "any"}, {"prompt": "consent"}]:
            page = browser.redirect(browser.redirect(page, form))
        [code] = parse_qs(urlsplit(page).query)["code"]
        form = common | {"grant_type": "authorization_code", "code": code, "code_verifier": verifier}
        return browser.json(self.metadata["token_endpoint"], form)

    def rotate(self, *, keep_old_key):
        count = len(self.process.logged("ready"))
        self.process.child.send_signal(signal.SIGUSR2 if keep_old_key else signal.SIGHUP)
        self.process.until("it had a new key", lambda: len(self.process.logged("ready")) > count)


def web_client(client_id, redirect_uri, secret=None):
    """A client for `running_provider` to register. With a secret, it is a confidential one."""
    method = {"client_secret": secret} if secret else {"token_endpoint_auth_method": "none"}
    return {"client_id": client_id, "redirect_uris": [redirect_uri]} | method


@contextmanager
def running_provider(folder, clients=()):
    packages = INSTALLED / "oidc"
    assert (packages / "node_modules").is_dir(), "oidc-provider is missing: `scripts/test python` installs it"
    argv = [program("node"), ROOT / "tests/e2e/oidc/provider.mjs", packages, json.dumps(list(clients))]
    with Process(argv, environment(folder), folder / "provider.log") as process:
        yield Provider(process)
