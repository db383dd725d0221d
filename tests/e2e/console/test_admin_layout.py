"""The admins' pages on narrow screens and with large text."""

from console.browser import PHONE, expect, link
from console.scene import POLICY, stage

# Lists whatever sticks out of the page, or covers a neighbour. Tables and listings scroll by themselves.
FAULTS = """() => {
    const page = document.querySelector(".page");
    const parts = [...page.querySelectorAll("h1, h2, a:not(.event), button, input, select, summary, label > span, " +
        ".aside, .chip, time, .event > strong, dt, dd, figcaption > *, .axis > *")]
        .filter(part => part.checkVisibility() && !part.closest("table, .listing"));
    const overlap = (a, b) => Math.min(a.right, b.right) - Math.max(a.left, b.left) > 1
        && Math.min(a.bottom, b.bottom) - Math.max(a.top, b.top) > 1;
    const covers = (a, b) => !a.contains(b) && !b.contains(a)
        && overlap(a.getBoundingClientRect(), b.getBoundingClientRect());
    const sticksOut = part => part.getBoundingClientRect().right > page.getBoundingClientRect().right
        || (part.matches("button") && part.scrollWidth > part.clientWidth);
    const isFaulty = part => sticksOut(part) || parts.some(other => covers(part, other));
    return parts.filter(isFaulty).map(part => part.outerHTML);
}"""


def test_nothing_overlaps_or_sticks_out(start_pod, open_page):
    pod, page = start_pod(POLICY), open_page(**PHONE)
    rollback, finish = stage(pod)
    finish()
    pod.freeze(tool="drop_*")
    page.goto(link(pod, None))
    expect(page.locator("main")).to_be_visible()
    for route, ready in [
        ("audit&agent=default&search=e", ".event"),
        (f"timeline&approval={rollback}", ".steps li"),
        ("report", ".page:has(.series):has(table)"),
        ("freezes", ".page:has(.freezes .note):has(.preview dd)"),
        ("policy", ".listing"),
    ]:
        page.evaluate("route => location.hash = route", f"page={route}")
        expect(page.locator(ready).first).to_be_visible()
        for width, text in [(320, "100%"), (390, "100%"), (320, "200%"), (390, "200%"), (1280, "200%")]:
            page.set_viewport_size({"width": width, "height": 760})
            page.evaluate("size => document.documentElement.style.fontSize = size", text)
            assert page.evaluate(FAULTS) == [], (route, width, text)
