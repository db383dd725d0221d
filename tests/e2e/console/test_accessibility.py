"""axe-core on every page, at both sizes and in both schemes."""

import pytest

from console.browser import DESKTOP, PHONE, accessibility_faults, button, expect, is_too_wide, link, origin, overlaps
from console.scene import POLICY, stage, tour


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


@pytest.mark.parametrize(
    ("width", "text", "scheme"), [(320, "100%", "light"), (390, "100%", "dark"), (390, "200%", "light")]
)
def test_no_answering_screen_overlaps_on_a_phone(start_pod, open_page, width, text, scheme):
    page = open_page(**PHONE | {"viewport": {"width": width, "height": 700}}, color_scheme=scheme)
    for screen in tour(start_pod(POLICY), page):
        page.evaluate("size => document.documentElement.style.fontSize = size", text)
        assert overlaps(page) == [], screen
        assert not is_too_wide(page), screen
        if scheme == "dark":
            assert accessibility_faults(page) == [], screen
