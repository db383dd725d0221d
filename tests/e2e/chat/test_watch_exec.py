"""`sayso approvals watch --exec`"""

import json
from contextlib import ExitStack

import pytest

from support.process import Process, environment
from support.rpc import pb
from support.sidecar import SAYSO


class Pager:
    def __init__(self, process, pages):
        self.process, self.pages = process, pages

    def paged(self, approval_id):
        """Every page so far, once there is one for that approval."""

        def probe():
            pages = [json.loads(line) for line in self.pages.read_text().split("\n")[:-1]]
            return approval_id in [page["id"] for page in pages] and pages

        return self.process.until("it paged", probe)


@pytest.fixture
def watch(pod, tmp_path):
    with ExitStack() as stack:

        def start(*flags, command="cat >>pages"):
            (tmp_path / "pages").touch()
            argv = [SAYSO, "approvals", "watch", f"--exec={command}", *flags]
            argv += [f"--address=unix://{pod.folder}/state/sayso.sock"]
            argv += [f"--token-file={pod.folder}/tokens/approver.token"]
            process = Process(argv, environment(tmp_path), tmp_path / "watch.log", cwd=tmp_path)
            return Pager(stack.enter_context(process), tmp_path / "pages")

        yield start


def test_the_command_gets_the_approval_on_its_input_and_nowhere_else(pod, watch, tmp_path):
    args = {"text": "$(touch ran) `touch ran` '; touch ran \u202e", "id": 9007199254740993}
    approval_id = pod.ask(args=args, conversation="$(touch ran)")
    [page] = watch(command='{ env; echo "$@"; } >seen; cat >>pages').paged(approval_id)
    assert (page["state"], page["tool"], json.loads(page["args_json"])) == ("APPROVAL_STATE_PENDING", "scale", args)
    assert "touch ran" not in (tmp_path / "seen").read_text()
    assert not (tmp_path / "ran").exists()


def test_each_change_pages_once(pod, watch):
    pager = watch()
    pager.paged(used := pod.ask())
    pod.vote(used)
    decision_id = pod.check(approval_id=used).decision_id
    pod.call("ReportResult", "agent", decision_id=decision_id, succeeded=True)
    pod.vote(pod.ask(args={"n": 1}), choice=pb.CHOICE_REJECT)
    # A host's acting on the rejection changes the approval, and is no news.
    claim = pod.call("ClaimAnswers", "agent", lease={"seconds": 60})
    pod.call("FinishClaim", "agent", claim_id=claim.claim_id)
    states = [page["state"].removeprefix("APPROVAL_STATE_") for page in pager.paged(pod.ask(args={"n": 2}))]
    assert states == ["PENDING", "APPROVED", "USED", "USED", "PENDING", "REJECTED", "PENDING"]


def test_a_freeze_pages_nobody_again(pod, watch):
    pager = watch()
    pager.paged(first := pod.ask())
    changes = pod.watch(first)
    freeze = pod.freeze()
    assert any(change.HasField("freeze") for change in changes)
    pod.thaw(freeze)
    assert any(not change.HasField("freeze") for change in changes)
    later = pod.ask(args={"n": 1})
    assert [page["id"] for page in pager.paged(later)] == [first, later]


def test_it_outlives_a_restart_of_the_sidecar_and_pages_nobody_twice(pod, watch):
    pager = watch("--state=pending")
    pager.paged(waiting := pod.ask())
    pager.paged(approved := pod.ask(args={"n": 1}))
    pod.vote(approved)
    pod.kill()
    later = pod.start().ask(args={"n": 2})
    assert [page["id"] for page in pager.paged(later)] == [waiting, approved, later]


def test_a_command_that_fails_unread_does_not_end_the_watch(pod, watch):
    first = pod.ask(args={"text": "x" * 500_000})
    pager = watch(command="test -e failed || { touch failed; exit 3; }; cat >>pages")
    assert len(pager.paged(pod.ask())) == 1
    assert f"the command failed for {first}" in pager.process.output()


def test_the_command_gets_no_secret(pod, watch):
    pager = watch("--json")
    preview = {"before": "API_KEY=hunter3", "after": ""}
    context = {"justification": "hunter2 replaces hunter3"}
    pager.paged(asked := pod.ask(args={"command": "PGPASSWORD=hunter2 psql"}, preview=preview, context=context))
    pod.vote(asked)
    pages = pager.paged(pod.ask(context={"justification": "with token=hunter4"}))
    assert [(page["args_json"], page["abridged"]) for page in pages[:2]] == [
        ('{"command":"PGPASSWORD=[REDACTED] psql"}', True)
    ] * 2
    assert "args_hash" not in pages[0]
    assert "hunter" not in repr(pages) + pager.process.output()
