"""Makes the README's picture of the console. It looks best with the fonts Inter and JetBrains Mono installed.

cd tests/e2e && ../../target/e2e/venv/bin/python -m console.screenshot
"""

import tempfile
from pathlib import Path

from console.browser import button, expect, link, new_page, running_chromium
from console.scene import POLICY, stage
from support.pod import Pod
from support.process import ROOT

COMMAND = """kubectl -n web scale deployment/cart-worker --replicas=8
kubectl -n web rollout restart deployment/cart
kubectl -n web get pods"""


def main():
    with (
        tempfile.TemporaryDirectory() as folder,
        Pod(Path(folder), None, "--agent=ops-agent", policy_text=POLICY) as pod,
        running_chromium() as chromium,
    ):
        _, finish = stage(pod.start())
        why = "The cart's pods hold connections to the old pool. More workers will drain its queue sooner."
        context = {"agent_path": ["on-call", "kubernetes"], "justification": why}
        shown = pod.ask("shell", {"command": COMMAND}, conversation="incident-cart-queue", context=context)
        page = new_page(chromium, viewport={"width": 1200, "height": 800})
        page.goto(link(pod, admin=True, approval=shown))
        expect(page.locator(".row")).to_have_count(5)
        finish()
        expect(page.locator(".row.finished")).to_have_count(1)
        expect(button(page, "Approve once")).to_be_enabled()
        page.locator(".title h1").click()
        page.screenshot(path=ROOT / "docs/console.png", animations="disabled")


if __name__ == "__main__":
    main()
