"""A lone sidecar, or three with a primary and its synchronous standby, and the faults that befall them."""

import shutil
import signal
import time
from contextlib import ExitStack, contextmanager

from fleet.fault_run.marks import RULES, TOOLS
from fleet.fault_run.standing import RULE
from support.pod import Pod, policy
from support.postgres import Cluster
from support.process import PATIENCE_SECONDS, eventually
from support.proxy import Proxy
from support.sidecar import SAYSO

LONE_FAULTS = ["kill", "pause", "wipe"]
FAULTS = [*LONE_FAULTS, "cut_before", "cut_after", "silence", "crash", "failover"]
POLICY = policy(RULE, *RULES, more_tools=TOOLS, approvals={"pending_for": "20s", "rejected_for": "1s"})


class World:
    """Each fault returns once it has been repaired. The sidecars recover in their own time."""

    def __init__(self, stack, folder, is_lone, first_release):
        self.url = "" if is_lone else self.start_database(stack)
        self.pods = []
        for name in "a" if is_lone else "abc":
            (folder / name).mkdir()
            pod = stack.enter_context(Pod(folder / name, self.url, policy_text=policy() if first_release else POLICY))
            pod.argv[0] = first_release or SAYSO
            self.pods.append(pod.start())

    def start_database(self, stack):
        self.primary, self.standby = stack.enter_context(Cluster()), stack.enter_context(Cluster())
        self.primary.create(
            synchronous_standby_names="*",
            wal_keep_size="256MB",
            wal_retrieve_retry_interval="50ms",
            # These keep recovery short in a long run. Only a crash of the machine could tear a page.
            checkpoint_timeout="30s",
            full_page_writes="off",
        )
        self.rebuild_standby()
        self.proxies = [stack.enter_context(Proxy(server)) for server in [self.primary, self.standby]]
        return self.primary.new_database().url(*self.proxies)

    def rebuild_standby(self):
        self.standby.follow(self.primary)
        self.await_standby()

    def await_standby(self):
        in_step = "select from pg_stat_replication where sync_state = 'sync' and state = 'streaming'"
        eventually("the standby to be synchronous", lambda: self.primary.sql(f"select exists ({in_step})")[0][0])

    def proxy(self):
        return next(proxy for proxy in self.proxies if proxy.server is self.primary)

    def upgrade(self, pod, rng):
        rng.choice([pod.drain, pod.kill])()
        pod.argv[0] = SAYSO
        (pod.folder / "policy.yaml").write_text(POLICY)
        pod.start()

    def kill(self, rng):
        pod = rng.choice(self.pods)
        pod.kill()
        pod.launch().listening()

    def wipe(self, rng):
        pod = rng.choice(self.pods)
        pod.kill()
        shutil.rmtree(pod.folder / "state/store")
        pod.launch().listening()

    def pause(self, rng):
        pod = rng.choice(self.pods)
        pod.signal(signal.SIGSTOP)
        try:
            # The longest outlasts a commit's lease.
            time.sleep(rng.choice([0.2, 0.5, 1.2, 3]))
        finally:
            pod.signal(signal.SIGCONT)

    def cut_before(self, _):
        assert self.proxy().cut_next_commit("before").wait(PATIENCE_SECONDS), "nothing was being committed"

    def cut_after(self, _):
        assert self.proxy().cut_next_commit("after").wait(PATIENCE_SECONDS), "nothing was being committed"

    def silence(self, _):
        self.proxy().mode = "silent"
        time.sleep(0.05)
        self.proxy().mode = "up"

    def crash(self, _):
        self.primary.crash()
        self.primary.start()
        self.await_standby()

    def failover(self, _):
        self.primary.crash()
        self.standby.promote()
        self.primary, self.standby = self.standby, self.primary
        self.rebuild_standby()


@contextmanager
def running_world(folder, is_lone, first_release):
    with ExitStack() as stack:
        yield World(stack, folder, is_lone, first_release)
