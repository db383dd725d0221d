"""Fills a journal with h2load, then times the console's pages over it. It is no part of the test run.

cd tests/e2e && SAYSO_BIN=../../target/dist/sayso ../../target/e2e/venv/bin/python -m console.big_audit 1000000
"""

import struct
import sys
import tempfile
import time
from contextlib import contextmanager
from pathlib import Path

from console.browser import button, expect, link, new_page, run_call, running_chromium, visit
from support.pod import Pod
from support.process import environment, program, run
from support.sidecar import ALICE

BATCH = 100_000


def fill(pod, count):
    _, request = pod.stubs["CheckTool"]
    read = request(tool="get", args_json='{"namespace":"web"}', subject=ALICE, conversation="load").SerializeToString()
    body = pod.folder / "check.grpc"
    body.write_bytes(struct.pack(">BI", 0, len(read)) + read)
    headers = ["content-type: application/grpc", "te: trailers", f"authorization: Bearer {pod.tokens['agent']}"]
    url = f"http://{pod.addresses['grpc']}/sayso.v1.GateService/CheckTool"
    argv = [program("h2load"), "-m64", f"-d{body}", *(f"-H{header}" for header in headers), url]
    for done in range(0, count, BATCH):
        run([*argv, f"-n{min(BATCH, count - done)}"], environment(pod.folder))


@contextmanager
def timed(what):
    began = time.monotonic()
    yield
    print(f"{time.monotonic() - began:7.2f} s  {what}", flush=True)


def measure(pod, page, count):
    events = page.locator(".event")
    page.goto(link(pod, None))
    with timed("the newest events"):
        visit(page, "Audit")
        expect(events).to_have_count(200)
    with timed("a new event"):
        pod.read({"new": True})
        expect(page.locator(".event", has_text='{"new":true}')).to_be_visible()
    with timed("a filter that only the oldest events match"):
        page.get_by_text("More filters").click()
        page.get_by_role("textbox", name="Tool").fill("scale")
        button(page, "Filter").click()
        expect(events.first).to_contain_text("Succeeded")
    with timed("the oldest call's timeline"):
        events.first.click()
        expect(page.locator(".steps li")).to_have_count(6)
    with timed("the oldest page"):
        page.evaluate("location.hash = 'page=audit&from=2020-01-01T00:00'")
        expect(page.get_by_role("link", name="Later events")).to_be_visible()
    with timed("the chart's first bars"):
        visit(page, "Report")
        expect(page.locator(".series")).to_have_count(3)
    with timed("the rest of the chart, and the report"):
        expect(page.locator(".series strong").first).to_have_text(f"{count + 2:,}")
        expect(page.get_by_role("group", name="Answers by tool")).to_contain_text("scale")
    heap = page.context.new_cdp_session(page).send("Runtime.getHeapUsage")["usedSize"]
    print(f"{heap / (1 << 20):7.1f} MiB of script heap")


def main(count):
    with tempfile.TemporaryDirectory() as folder, Pod(Path(folder), None) as pod, running_chromium() as chromium:
        run_call(pod.start(), pod.approved())
        with timed(f"writing {count:,} events"):
            fill(pod, count)
        measure(pod, new_page(chromium), count)


if __name__ == "__main__":
    main(int(sys.argv[1]))
