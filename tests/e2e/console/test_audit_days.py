"""Questions to an audit that spans several days, in the console and on the command line."""

import json
import time
from concurrent.futures import ThreadPoolExecutor
from datetime import datetime

import grpc
import pytest

from console.browser import button, expect, link
from support.faketime import FakeClock
from support.pod import Pod
from support.process import environment, run
from support.sidecar import ALICE, BOB, SAYSO

# The second is still Tuesday in New York, and already Wednesday in UTC and Tokyo.
APPROVALS = [
    ("2024-03-04T15:00Z", BOB, "Prod-DB"),
    ("2024-03-06T02:00Z", BOB, "cache"),
    ("2024-03-06T03:00Z", ALICE, "prod-db"),
    ("2024-03-06T15:00Z", BOB, "web"),
]


@pytest.fixture(scope="module")
def week(tmp_path_factory):
    with FakeClock() as clock, Pod(tmp_path_factory.mktemp("pod"), None) as pod:

        def set_time(text):
            clock.set(round(datetime.fromisoformat(text).timestamp() - time.time()))

        set_time("2024-03-04T09:00Z")
        pod.variables = clock.variables
        pod.start()
        for moment, person, host in APPROVALS:
            set_time(moment)
            pod.vote(pod.ask(args={"host": host}, subject=person), person)
        set_time("2024-03-11T09:00Z")
        pod.check("unknown", {"host": "prod-db"})
        yield pod


def test_what_a_person_approved_on_a_day_is_the_same_in_every_zone(week, open_page):
    page = open_page(timezone_id="America/New_York")
    page.goto(f"{link(week, None)}&page=audit")
    page.get_by_label("Who acted").fill("Bob@example.com")
    page.get_by_label("From (America/New_York)").fill("2024-03-05T00:00")
    page.get_by_label("Until").fill("2024-03-06T00:00")
    page.get_by_label("Who acted").press("Enter")
    expect(page.locator(".event code")).to_have_text(['{"host":"cache"}'])
    expect(page.locator(".day")).to_have_text("Tuesday, 5 March 2024 · GMT-5")
    expect(page.get_by_label("Who acted")).to_be_focused()

    other = open_page(timezone_id="Asia/Tokyo")
    other.goto(f"{link(week, None)}&{page.url.split('#')[1]}")
    expect(other.locator(".event code")).to_have_text(['{"host":"cache"}'])
    expect(other.locator(".day")).to_have_text("Wednesday, 6 March 2024 · GMT+9")
    expect(other.get_by_label("From (Asia/Tokyo)")).to_have_value("2024-03-05T14:00")
    other.locator(".event").click()
    expect(other.locator(".when").first).to_contain_text("GMT+9")

    for address, text in [
        ("actor=bob@example.com&until=2024-03-05T00:00", '{"host":"Prod-DB"}'),
        ("from=tuesday", "is not a time"),
        ("verdict=MAYBE", "unknown verdict"),
        ("from=2024-03-06T00:00Z&until=2024-03-05T00:00Z", "must end after it starts"),
    ]:
        other.evaluate("address => location.hash = address", f"page=audit&{address}")
        expect(other.locator(".page")).to_contain_text(text)
    # The report covers all that is kept, as the command does.
    other.evaluate("location.hash = 'page=report'")
    expect(other.locator(".series strong")).to_have_text(["0", "4", "1"])
    other.get_by_role("link", name="24h").click()
    expect(other.locator(".series strong")).to_have_text(["0", "0", "1"])

    page.get_by_role("link", name="Clear").click()
    expect(page.get_by_label("Who acted")).to_have_value("")
    page.get_by_label("In the arguments").fill("prod-db")
    page.get_by_label("Kind").select_option("Checked")
    button(page, "Filter").click()
    expect(page.locator(".event .chip")).to_have_text(["Denied", "Held", "Held"])
    expect(page.locator(".day")).to_contain_text(["Monday, 11 March", "Tuesday, 5 March", "Monday, 4 March"])
    expect(page.get_by_text("redacted or cut is not searched")).to_be_visible()


def test_the_command_line_answers_the_same(week):
    def lines(*words):
        return [json.loads(line) for line in week.command("audit", *words).stdout.splitlines()]

    tuesday = ["--since=2024-03-05T00:00:00-05:00", "--until=2024-03-06T00:00:00-05:00"]
    [vote] = lines("tail", f"--actor={BOB}", *tuesday)
    assert lines("show", vote["event"]["approval_id"])[0]["args_json"] == '{"host":"cache"}'
    assert len(lines("tail", f"--actor={BOB}", tuesday[1])) == 2
    assert len(lines("tail", "--all", "--search=PROD-db", "--verdict=approval_required")) == 2
    assert len(lines("tail", "--all", "--reason=unknown_tool")) == 1
    assert lines("report", *tuesday)[0]["tools"][0]["approved"] == 2
    replay = week.command("policy", "replay", week.folder / "policy.yaml", *tuesday)
    assert json.loads(replay.stdout)["checks"] == 2


def test_an_older_sidecar_cannot_pass_off_unfiltered_events_or_block_a_freeze(week):
    """A stand-in answers as the first release does: it ignores the newer filters, and has no PreviewFreeze."""
    events = [item.SerializeToString() for item in week.call("StreamAudit", "admin", last=3)]
    empty = grpc.unary_unary_rpc_method_handler(lambda *_: b"")
    methods = dict.fromkeys(["GetStatus", "GetPolicy", "CreateFreeze"], empty)
    methods["StreamAudit"] = grpc.unary_stream_rpc_method_handler(lambda *_: iter(events))
    server = grpc.server(
        ThreadPoolExecutor(1), [grpc.method_handlers_generic_handler("sayso.v1.AdminService", methods)]
    )
    address = f"127.0.0.1:{server.add_insecure_port('127.0.0.1:0')}"
    env = environment(week.folder, SAYSO_ADDRESS=address, SAYSO_TOKEN_FILE=week.folder / "tokens/admin.token")
    server.start()
    try:
        for words in ["--actor=a", "--verdict=deny", "--reason=frozen", "--search=a", "--until=1s"]:
            done = run([SAYSO, "audit", "tail", words], env, check=False)
            assert (done.returncode, done.stdout, "too old" in done.stderr) == (2, "", True), words
        assert "too old" in run([SAYSO, "audit", "report", "--until=1s"], env, check=False).stderr
        assert len(run([SAYSO, "audit", "tail"], env).stdout.splitlines()) == 3
        run([SAYSO, "audit", "report"], env)
        assert "is in force" in run([SAYSO, "freeze", "--note=x", "--tool=x"], env).stderr
    finally:
        server.stop(None).wait()
