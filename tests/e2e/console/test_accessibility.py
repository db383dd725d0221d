"""axe-core on every page, at both sizes and in both schemes."""

import pytest

from console.browser import DESKTOP, PHONE, accessibility_faults, button, expect, is_too_wide, link, origin
from console.scene import POLICY, stage


@pytest.mark.parametrize(
    ("device", "scheme", "background"),
    [(DESKTOP, "light", "rgb(246, 246, 243)"), (PHONE, "dark", "rgb(17, 20, 19)")],
    ids=["light desktop", "dark phone"],
)
def test_every_page_passes_axe_and_fits(start_pod, open_page, device, scheme, background):
    pod, page = start_pod(POLICY), open_page(**device, color_scheme=scheme)
    rollback, finish = stage(pod)
    pod.freeze(tool="drop_*")

    def check(ready):
        expect(page.locator(ready).first).to_be_visible()
        assert accessibility_faults(page) == [], ready
        assert not is_too_wide(page), ready

    page.goto(origin(pod))
    check(".command")
    expect(page.locator("body")).to_have_css("background-color", background)
    page.evaluate("url => location.assign(url)", link(pod, admin=True, approval=rollback))
    expect(page.locator(".row")).to_have_count(4)
    finish()
    expect(button(page, "Approve")).to_have_css("opacity", "1")
    check(".diff")
    button(page, "Reject").click()
    check("dialog")
    for route, ready in [
        ("inbox", ".row.finished"),
        ("audit", ".event"),
        (f"timeline&approval={rollback}", ".steps li"),
        ("report", ".page:has(.series):has(table)"),
        ("freezes", ".freezes"),
        ("policy", ".listing"),
    ]:
        page.evaluate("route => location.hash = route", f"page={route}")
        check(ready)
