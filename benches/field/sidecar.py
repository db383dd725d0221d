"""A Sayso sidecar at its default settings, and the calls that the benchmarks make to it."""

import itertools
import json
import os
import time
from collections.abc import Callable, Sequence
from concurrent.futures import ThreadPoolExecutor
from typing import Any

from . import rpc, workload
from .load import Target, grpc_frame
from .process import Process, count_lines
from .run import Run, ensure
from .workload import ALICE, ALLOWED, CONVERSATION, DENIED, TOOL, args_json

SAYSO = os.environ["SAYSO_BIN"]
CHECK_TOOL = "/sayso.v1.GateService/CheckTool"
SERIALS = itertools.count()


def in_parallel(job: Callable[[], object], count: int) -> None:
    """From 32 threads, so that calls share syncs."""

    def work(first: int) -> None:
        for _ in range(first, count, 32):
            job()

    with ThreadPoolExecutor(32) as pool:
        list(pool.map(work, range(32)))


def new_call() -> str:
    """Arguments that no approval has had."""
    return json.dumps({"name": f"web-{next(SERIALS):08}", "replicas": 5})


class Sidecar:
    def __init__(self, run: Run, policy: str = workload.policy(), store: str = "", wrapper: Sequence[str] = ()) -> None:
        self.run, self.folder, self.socket, self.wrapper = run, run.folder(), run.socket(), wrapper
        self.state, self.flags = self.folder / "state", [f"--store={store}"] if store else []
        (self.folder / "policy.yaml").write_text(policy)
        self._start()
        self.tokens = {file.stem: file.read_text().strip() for file in self.state.glob("tokens/*.token")}
        # A fleet's sidecar listens before it has loaded the live state.
        self.process.until(lambda: self.call("GetStatus", "admin").store_reachable)

    def _start(self) -> float:
        argv = [SAYSO, "serve", "--policy=policy.yaml", "--listen=127.0.0.1:0", "--http=127.0.0.1:0", *self.flags]
        began = time.perf_counter()
        self.process = Process(
            self.run, self.folder, [*self.wrapper, *argv, "--state-dir=state", f"--socket={self.socket}"]
        )
        self.process.until(lambda: b'"message":"ready"' in self.process.log.read_bytes())
        took = time.perf_counter() - began
        self.channel = self.run.enter_context(rpc.connect(self.socket))
        return took * 1000

    def restart(self) -> float:
        """Stops it cleanly. Returns the milliseconds from the next exec to `ready` in its log."""
        self.channel.close()
        self.process.stop()
        return self._start()

    def call(self, method: str, credential: str, **fields: object) -> Any:
        return rpc.call(self.channel, method, self.tokens[credential], **fields)

    def check(self, tool: str, args: str, reason: str, **fields: object) -> Any:
        fields = {"subject": ALICE, "conversation": CONVERSATION} | fields
        answer = self.call("CheckTool", "agent", tool=tool, args_json=args, **fields)
        if answer.reason != rpc.ENUM[f"REASON_{reason}"]:
            raise RuntimeError(f"expected {reason}, got {str(answer)[:500]}")
        return answer

    def hold(self, args: str = "") -> str:
        return str(self.check("scale", args or new_call(), "AWAITING_APPROVAL").approval.id)

    def approve(self, approval_id: str) -> None:
        items = [{"approval_id": approval_id, "choice": rpc.ENUM["CHOICE_APPROVE"]}]
        answer = self.call("RecordApproval", "approver", subject=ALICE, decisions={"items": items})
        ensure(answer.outcome == rpc.ENUM["OUTCOME_RECORDED"], f"a vote was refused: {answer.message}")

    def spend(self, args: str, approval_id: str) -> None:
        self.check("scale", args, "APPROVED", approval_id=approval_id)

    def cycle(self, args: str = "") -> None:
        args = args or new_call()
        approval_id = self.hold(args)
        self.approve(approval_id)
        self.spend(args, approval_id)

    def reads(self, args: str = args_json(ALLOWED)) -> Target:
        """The allowed read check, once the rule is seen to allow it and to deny another. Good until a restart."""
        self.check(TOOL, args_json(DENIED), "RULE_DENIED")
        return self.repeated(TOOL, args, "READ_ONLY")

    def repeated(self, tool: str, args: str, reason: str, **fields: object) -> Target:
        """A check that is answered for this reason, and in as many bytes, every time."""
        answer = grpc_frame(self.check(tool, args, reason, **fields).SerializeToString())
        request = grpc_frame(rpc.check_request(tool, args, **fields))
        return Target(self.process, self.socket, CHECK_TOOL, request, len(answer), sent=1)

    def journal_lines(self, containing: str = "") -> int:
        return count_lines(containing, self.state.glob("audit/*.jsonl*"))

    def logged_reads(self) -> int:
        return self.journal_lines('"reason":"read_only"')

    def ensure_logged(self, reads: int) -> None:
        logged = self.logged_reads()
        ensure(logged == reads, f"the journal holds {logged} allowed reads, and {reads} were answered")
