"""OpenID Connect through a real provider, and signing in to a fleet."""

from contextlib import ExitStack
from types import SimpleNamespace
from urllib.parse import parse_qsl, urlencode, urlsplit

import pytest

from console.browser import button, expect, link, origin, sessions, set_policy
from support.oidc import running_provider, web_client
from support.pod import Pod, policy
from support.postgres import Cluster
from support.rpc import pb
from support.sidecar import ALICE, CAROL

# It must survive both form encoding and Basic authentication.
SECRET = "a secret: 100% +/&="


def signing_in_with(provider, client, **settings):
    issuer = {"issuer": provider.issuer, "jwks_url": provider.metadata["jwks_uri"], "approver_audience": client}
    return policy(
        roles={"default": "viewer", "admin": ["group:sre", ALICE]},
        identity={"issuers": [issuer | {"requester_audience": "ops-agent"}]},
        console={"sign_in": {"issuer": provider.issuer} | settings},
    )


@pytest.fixture(scope="module")
def world(tmp_path_factory):
    """Two replicas that share a public client, and a lone sidecar with a confidential one."""
    with ExitStack() as stack:
        url = stack.enter_context(Cluster()).create().new_database().url()
        pods = [stack.enter_context(Pod(tmp_path_factory.mktemp("pod"), store)).launch() for store in [url, url, None]]
        first, second, lone = [pod.listening().ready() for pod in pods]
        clients = [web_client("public", f"{origin(first)}/"), web_client("private", f"{origin(lone)}/", SECRET)]
        provider = stack.enter_context(running_provider(tmp_path_factory.mktemp("provider"), clients))
        (lone.folder / "secret").write_text(f"{SECRET}\n")
        set_policy(lone, signing_in_with(provider, "private", client_secret_file="secret"))
        for pod in first, second:
            set_policy(pod, signing_in_with(provider, "public"))
        for pod in pods:
            pod.process.until("it had the keys", lambda pod=pod: pod.process.logged("fetched the issuer's keys"))
        yield SimpleNamespace(first=first, second=second, lone=lone, provider=provider)


def begin(page, pod, fragment=""):
    page.goto(f"{origin(pod)}/{fragment}")
    button(page, "Sign in with 127.0.0.1").click()
    expect(page.locator("[name=login]")).to_be_visible()


def consent(page, person):
    page.locator("[name=login]").fill(person)
    page.locator("[name=password]").fill("any")
    button(page, "Sign-in").click()
    button(page, "Continue").click()


def divert(page, names, pod):
    """Sends those calls to another replica, as a load balancer might. Returns the ones that it answered."""
    answered = []

    def forward(route):
        address = urlsplit(route.request.url)
        headers = route.request.headers | {"host": address.netloc, "origin": f"http://{address.netloc}"}
        response = route.fetch(url=origin(pod) + address.path, headers=headers)
        answered.append((address.path.rsplit("/", 1)[1], response.status))
        route.fulfill(response=response)

    for name in names:
        page.route(f"**/console/api/{name}", forward)
    return answered


def test_one_replica_finishes_the_sign_in_that_another_began(world, page):
    asked = world.first.ask(args={"by": "provider"})
    answered = divert(page, ["sign-in", "RecordApproval"], world.second)
    begin(page, world.first, f"#approval={asked}")
    consent(page, ALICE)
    button(page, "Approve").click()
    expect(page.locator(".standing")).to_contain_text(f"Approved by {ALICE}")
    expect(page.get_by_role("link", name="Audit")).to_be_visible()
    assert page.evaluate("location.href") == f"{origin(world.first)}/#approval={asked}"
    assert answered == [("sign-in", 200), ("RecordApproval", 200)]


def test_a_link_is_spent_on_another_replica_and_then_on_none(world, open_page):
    asked, page, late = world.first.ask(args={"by": "link"}), open_page(), open_page()
    url = link(world.first, approval=asked)
    answered = divert(page, ["OpenConsoleSession"], world.second)
    page.goto(url)
    button(page, "Approve").click()
    expect(page.locator(".standing")).to_contain_text("Approved")
    assert answered == [("OpenConsoleSession", 200)]
    assert world.second.get(asked).state == pb.APPROVAL_STATE_APPROVED
    late.goto(url)
    expect(late.get_by_role("alert")).to_contain_text("link")


def test_a_confidential_client_signs_in_a_person_with_their_own_role(world, page):
    begin(page, world.lone)
    consent(page, CAROL)
    expect(page.locator(".who")).to_have_text(CAROL)
    expect(page.get_by_role("link", name="Audit")).to_have_count(0)
    button(page, "Sign out").click()
    expect(button(page, "Sign in with 127.0.0.1")).to_be_visible()
    assert sessions(page) == []


@pytest.mark.parametrize(
    ("kept", "complaint"),
    [
        ("state", "not begun in this tab"),
        ("issuer", "Another identity provider"),
        ("nonce", "for another sign-in"),
        ("verifier", "(invalid_grant): grant request is invalid"),
    ],
)
def test_an_answer_that_does_not_match_what_the_tab_kept_is_refused(world, page, kept, complaint):
    page.add_init_script(f"""{{
        const begun = JSON.parse(sessionStorage.getItem("sayso.sign-in"));
        if (begun) sessionStorage.setItem("sayso.sign-in", JSON.stringify({{ ...begun, {kept}: "x".repeat(43) }}));
    }}""")
    begin(page, world.lone)
    consent(page, ALICE)
    expect(page.get_by_role("alert")).to_contain_text(complaint)
    assert sessions(page) == []
    assert not page.evaluate("location.search")


def test_a_cancelled_sign_in_says_so_and_its_state_works_once(world, page):
    with page.expect_request(lambda request: "code_challenge_method=S256" in request.url) as sent:
        begin(page, world.lone)
    page.get_by_role("link", name="Cancel").click()
    expect(page.get_by_role("alert")).to_contain_text("(access_denied): End-User aborted interaction")
    state = dict(parse_qsl(urlsplit(sent.value.url).query))["state"]
    page.goto(f"{origin(world.lone)}/?{urlencode({'code': 'any', 'state': state})}")
    expect(page.get_by_role("alert")).to_contain_text("not begun in this tab")
