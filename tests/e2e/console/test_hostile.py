"""Hostile text, and pages and requests from elsewhere."""

import json
import re
from contextlib import closing
from http.client import HTTPConnection

import pytest

from console.browser import PHONE, api, button, expect, is_too_wide, link, new_page, origin
from support.pod import policy
from support.process import PATIENCE_SECONDS
from support.rpc import pb

MARKUP = "<img src=x onerror=alert(1)></div><script>alert(1)</script>"
HIDDEN = "\u202e\u2066\u200b\x1b\u3164\U000e0041"
SPELLED = r"\u202e\u2066\u200b\u001b\u3164\udb40\udc41"


def hostile(field):
    return f"{field}{HIDDEN}{MARKUP}"


def assert_inert(page, fields):
    for field in fields.split():
        expect(page.locator("body")).to_contain_text(f"{field}{SPELLED}<img src=x")
    assert not set(HIDDEN) & set(page.locator("body").text_content())
    assert page.locator("body script, img[src=x], a[href]:not([href^='#'])").count() == 0
    assert page.locator("mark", has_text=SPELLED).count() > 0
    assert not is_too_wide(page)


def test_hostile_text_stays_visible_text_in_every_field(start_pod, open_page):
    person, tool = hostile("person"), hostile("tool")
    tools = {hostile("listed"): {"level": "confirm", "reason": hostile("why")}}
    text = json.dumps(json.loads(policy()) | {"tools": tools, "rules": [], "roles": {"admin": [person]}})
    pod = start_pod(f"{text}\n# comment\u202e\u200b{MARKUP}\n", f"--agent={hostile('agent')}")
    # Arguments this long take ten seconds to read, so the report names the voter.
    args = {hostile("key"): hostile("value"), "padding": "x" * 2000}
    call = {
        "subject": person,
        "conversation": hostile("conversation"),
        "declared": {"level": pb.LEVEL_CONFIRM, "reason": hostile("reason")},
        "preview": {"before": hostile("before"), "after": hostile("after")},
        "context": {"agent_path": [hostile("path")], "justification": hostile("justification")},
    }
    asked = pod.ask(tool, args, **call)
    pod.vote(asked, person, message=hostile("message"))
    allowed = pod.check(tool, args, approval_id=asked, **call)
    pod.call("ReportResult", "agent", decision_id=allowed.decision_id, succeeded=False, summary=hostile("summary"))
    again = pod.ask(tool, args, **call)
    pod.freeze(note=hostile("note"), tool=hostile("glob"), requester=person, agent=hostile("agent"))

    page = open_page(**PHONE)
    page.goto(link(pod, person, admin=True, approval=again))
    button(page, "Reject all").click()
    expect(page.locator(".reason")).to_contain_text("The agent declares")
    expect(page.get_by_role("dialog")).to_contain_text(f"conversation{SPELLED}{MARKUP}")
    whole = "tool person agent conversation reason key value before after path justification message summary"
    for route, fields in [
        (f"approval={asked}", whole),
        ("page=inbox", "tool person key"),
        ("page=audit", "tool person key message summary note"),
        (f"page=timeline&approval={asked}", whole),
        ("page=report", "tool person"),
        ("page=freezes", "note glob person agent"),
        ("page=policy", "listed why agent"),
    ]:
        page.evaluate("route => location.hash = route", route)
        expect(page.get_by_role("dialog")).to_have_count(0)
        assert_inert(page, fields)
    expect(page.get_by_role("group", name="The policy file")).to_contain_text(rf"# comment\u202e\u200b{MARKUP}")


def test_right_to_left_words_do_not_swap_their_neighbours(pod, page):
    first, second = "\N{HEBREW LETTER ALEF}", "\N{HEBREW LETTER BET}"
    page.goto(link(pod, approval=pod.ask(args={"move": [first, 1, second]})))
    arguments = page.get_by_role("group", name="Arguments")
    left, right = [arguments.get_by_text(word, exact=True).bounding_box()["x"] for word in [first, second]]
    assert left < right


def test_every_answer_carries_the_strict_policy(pod):
    for method, path in [("GET", "/"), ("GET", "/console/index.html"), ("POST", "/console/api/GetCaller")]:
        with closing(HTTPConnection(pod.addresses["http"], timeout=PATIENCE_SECONDS)) as connection:
            connection.request(method, path)
            with connection.getresponse() as response:
                headers = response.headers
        directives = dict(one.strip().split(" ", 1) for one in headers["content-security-policy"].split(";"))
        assert directives.pop("require-trusted-types-for") == "'script'"
        assert set(directives.values()) == {"'none'", "'self'"}
        assert {directives[name] for name in ["default-src", "frame-ancestors", "base-uri"]} == {"'none'"}
        assert (headers["x-content-type-options"], headers["cache-control"]) == ("nosniff", "no-store")
        assert "set-cookie" not in headers


def test_the_browser_refuses_markup_and_framing(chromium, pod, start_pod):
    page = new_page(chromium)
    with closing(page.context):
        page.goto(link(pod))
        refusal = "() => { try { document.body.innerHTML = '<b>' } catch (error) { return error.message } }"
        assert "TrustedHTML" in page.evaluate(refusal)

        page.goto(f"{origin(start_pod())}/healthz")
        frame = "src => void document.body.append(Object.assign(document.createElement('iframe'), { src }))"
        with page.expect_console_message(lambda line: "frame-ancestors" in line.text):
            page.evaluate(frame, f"{origin(pod)}/console/index.html?framed")


@pytest.mark.parametrize("url", [None, "https://sayso.example.com"])
def test_host_and_origin_are_checked(start_pod, url):
    pod = start_pod(policy(console={"url": url}) if url else None)
    token = api(pod, "OpenConsoleSession", {"link": re.search("link=(.*)", link(pod))[1]})[1]["session"]

    def status(**headers):
        return api(pod, "GetCaller", token=token, **headers)[0]

    assert status(origin=origin(pod)) == status(host="localhost:7421", origin="http://localhost:7421") == 200
    assert status(host="sayso.example.com", origin="https://sayso.example.com") == (200 if url else 403)
    for host in ["other.example.com", "localhost.example.com", "127.0.0.1.example.com"]:
        assert status(host=host, origin=f"http://{host}") == status(host=host) == 403
    for elsewhere in ["https://other.example.com", "http://127.0.0.1:1", "null"]:
        assert status(origin=elsewhere) == 403
    assert api(pod, "GetCaller", cookie=f"session={token}")[0] == 401
