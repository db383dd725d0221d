"""Chromium, and the steps that the console's tests and scripts share."""

import json
from contextlib import closing, contextmanager
from http.client import HTTPConnection

from playwright.sync_api import expect, sync_playwright

from support.process import INSTALLED, PATIENCE_SECONDS, free_ports, program
from support.sidecar import ALICE

DESKTOP = {"viewport": {"width": 1280, "height": 800}}
PHONE = {"viewport": {"width": 390, "height": 760}, "is_mobile": True, "has_touch": True}
APPROVE_KEYS = "Control+Shift+Enter"
FLAGS = [
    "--disable-background-networking",
    "--disable-component-update",
    "--disable-gpu",
    "--disable-quic",
    "--disable-sync",
    "--no-proxy-server",
    "--host-resolver-rules=MAP * ~NOTFOUND, EXCLUDE 127.0.0.1",
]

expect.set_options(timeout=PATIENCE_SECONDS * 1000)


@contextmanager
def running_chromium():
    with sync_playwright() as playwright:
        chromium = playwright.chromium.launch(executable_path=program("chromium"), args=FLAGS)
        try:
            yield chromium
        finally:
            chromium.close()


def new_page(chromium, **options):
    context = chromium.new_context(**DESKTOP | {"locale": "en-GB", "timezone_id": "UTC"} | options)
    context.set_default_timeout(PATIENCE_SECONDS * 1000)
    return context.new_page()


def origin(pod):
    return f"http://{pod.addresses['http']}"


def link(pod, subject=ALICE, *, admin=False, approval=""):
    """As `sayso console` makes it: for a person, for an admin, or for both."""
    if not subject:
        return pod.call("CreateConsoleLink", "admin", approval_id=approval).url
    url = pod.call("CreateConsoleLink", "approver", subject=subject, approval_id=approval).url
    return f"{url}&link={pod.call('CreateConsoleLink', 'admin').link}" if admin else url


def button(scope, name):
    return scope.get_by_role("button", name=name, exact=True)


def approve_button(scope):
    return scope.locator("button.approve")


def visit(page, name):
    page.get_by_role("navigation", name="Pages").get_by_role("link", name=name).click()


def run_call(pod, approval_id, tool="scale", args=None, *, succeeded=True, summary="", **fields):
    """Spends an approval and reports how the call ended."""
    allowed = pod.check(tool, args, approval_id=approval_id, **fields)
    pod.call("ReportResult", "agent", decision_id=allowed.decision_id, succeeded=succeeded, summary=summary)


def set_hidden(page, hidden):
    """Headless Chromium never hides a tab, so this says what the browser would."""
    page.evaluate(
        """hidden => {
            Object.defineProperty(document, "hidden", { value: hidden, configurable: true });
            document.dispatchEvent(new Event("visibilitychange"));
        }""",
        hidden,
    )


def accessibility_faults(page):
    if not page.evaluate("'axe' in window"):
        page.evaluate((INSTALLED / "console/node_modules/axe-core/axe.min.js").read_text())
    violations = page.evaluate("axe.run({ preload: false, resultTypes: ['violations'] }).then(r => r.violations)")
    return [(rule["id"], node["html"], node["failureSummary"]) for rule in violations for node in rule["nodes"]]


def is_too_wide(page):
    wide = "[document.body, ...document.querySelectorAll('.scroller')].some(e => e.scrollWidth > e.clientWidth)"
    return page.evaluate(wide)


def overlaps(page):
    """The controls and labels that cover each other, or run off the side of the window."""
    return page.evaluate(
        """() => {
            const clipped = (element) => {
                let { left, right, top, bottom } = element.getBoundingClientRect();
                for (let box = element; !box.matches("dialog") && (box = box.parentElement); ) {
                    if (getComputedStyle(box).overflowY === "visible") continue;
                    const edge = box.getBoundingClientRect();
                    [top, bottom] = [Math.max(top, edge.top), Math.min(bottom, edge.bottom)];
                }
                return { element, left, right, top, bottom };
            };
            const parts = "button, a:not(.row, p a), input, select, textarea, h1, h2, .who, .brand, .summary, .chip";
            const boxes = [...(document.querySelector("dialog") ?? document).querySelectorAll(parts)]
                .map(clipped).filter((box) => box.bottom > box.top && box.right > box.left);
            const meet = (a, b) => Math.min(a.right, b.right) - Math.max(a.left, b.left) > 1
                && Math.min(a.bottom, b.bottom) - Math.max(a.top, b.top) > 1
                && !a.element.contains(b.element) && !b.element.contains(a.element);
            const spills = ({ element, left, right }) => left < 0 || right > document.body.clientWidth
                || (element.matches("button") && element.scrollWidth > element.clientWidth);
            return boxes.filter((a) => spills(a) || boxes.some((b) => meet(a, b))).map((a) => a.element.outerHTML);
        }"""
    )


def set_policy(pod, text, outcome="policy loaded"):
    """Returns once the sidecar has logged that outcome."""
    before = len(pod.process.logged(outcome))
    draft = pod.folder / "policy.new"
    draft.write_text(text)
    draft.replace(pod.folder / "policy.yaml")
    pod.process.until(outcome, lambda: len(pod.process.logged(outcome)) > before)


def api(pod, name, body=None, token=None, **headers):
    """One call as the page makes it. Returns the status and the first line."""
    headers = {"content-type": "application/json"} | ({"authorization": f"Bearer {token}"} if token else {}) | headers
    with closing(HTTPConnection(pod.addresses["http"], timeout=PATIENCE_SECONDS)) as connection:
        connection.request("POST", f"/console/api/{name}", json.dumps(body or {}), headers)
        with connection.getresponse() as response:
            return response.status, json.loads(response.readline())


def restartable(pod):
    """Gives the console a port that it keeps when the sidecar starts again."""
    pod.drain()
    pod.argv[pod.argv.index("--http=127.0.0.1:0")] = f"--http=127.0.0.1:{free_ports(1)[0]}"
    return pod.start()


def sessions(page):
    return page.evaluate("JSON.parse(sessionStorage.getItem('sayso.sessions')) ?? []")
