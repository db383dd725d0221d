"""axe-core on every screen and dialog, and their layout in small windows and with large text."""

import pytest

from console.browser import DESKTOP, PHONE, accessibility_faults, expect, is_too_wide, overlaps
from console.scene import POLICY, tour


@pytest.mark.parametrize(
    ("device", "scheme", "background", "widths"),
    [(DESKTOP, "light", "rgb(246, 246, 243)", [1280]), (PHONE, "dark", "rgb(17, 20, 19)", [320, 390])],
    ids=["light desktop", "dark phone"],
)
def test_every_screen_passes_axe_and_fits(start_pod, open_page, device, scheme, background, widths):
    page, faults = open_page(**device, color_scheme=scheme), []
    for screen in tour(start_pod(POLICY), page):
        faults += [(screen, fault) for fault in accessibility_faults(page)]
        for width in widths:
            page.set_viewport_size(device["viewport"] | {"width": width})
            for text in ["200%", "100%"]:
                page.evaluate("size => document.documentElement.style.fontSize = size", text)
                faults += [(screen, width, text, fault) for fault in overlaps(page)]
                faults += [(screen, width, text, "too wide")] if is_too_wide(page) else []
    assert faults == []
    expect(page.locator("body")).to_have_css("background-color", background)
