"""Makes the README's picture of the console. It looks best with the fonts Inter and JetBrains Mono installed.

cd tests/e2e && ../../target/e2e/venv/bin/python -m console.screenshot
"""

import tempfile
from pathlib import Path

from console.browser import button, expect, link, new_page, running_chromium
from console.scene import POLICY, stage
from support.pod import Pod
from support.process import ROOT


def main():
    with (
        tempfile.TemporaryDirectory() as folder,
        Pod(Path(folder), None, "--agent=ops-agent", policy_text=POLICY) as pod,
        running_chromium() as chromium,
    ):
        rollback, finish = stage(pod.start())
        page = new_page(chromium, viewport={"width": 1200, "height": 860})
        page.goto(link(pod, admin=True, approval=rollback))
        expect(page.locator(".row")).to_have_count(4)
        finish()
        expect(page.locator(".row.finished")).to_have_count(1)
        expect(button(page, "Approve")).to_be_enabled()
        page.locator(".title h1").click()
        page.screenshot(path=ROOT / "docs/console.png", animations="disabled")


if __name__ == "__main__":
    main()
