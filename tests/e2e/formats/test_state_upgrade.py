"""A format 1 state folder opens whole, wherever its upgrade was killed."""

import signal

import pytest

from formats.stored import assert_verifies, facts_of, restore_state
from formats.story import POLICY, assert_remembered
from support.pod import Pod
from support.process import eventually, program

NEW_SEGMENT = "audit/00000000000000000026.jsonl"
# The kill comes just before the nth of these system calls on these paths.
STEPS = {
    "copying": ("sync_file_range", 2, ["store.new/db"]),
    "copied": ("syncfs", 1, ["store.new"]),
    "synced": ("/^rename", 1, ["store", "store.new"]),
    "old_one_moved": ("/^rename", 2, ["store", "store.new"]),
    "new_one_moved": ("unlinkat", 1, ["store.old"]),
    "old_one_half_removed": ("unlinkat", 3, ["store.old"]),
    "new_segment_made": ("/write", 1, [NEW_SEGMENT]),
    "new_segment_written": ("fdatasync", 1, [NEW_SEGMENT]),
}


@pytest.mark.parametrize("step", STEPS)
def test_a_kill_loses_nothing(tmp_path, step):
    calls, nth, paths = STEPS[step]
    strace = [program("strace"), "--daemonize", "--follow-forks", "--output=/dev/null", f"--trace={calls}"]
    strace += [f"--inject={calls}:signal=KILL:when={nth}", *(f"--trace-path={tmp_path}/state/{path}" for path in paths)]
    with Pod(tmp_path, "", policy_text=POLICY) as pod:
        restore_state("1", pod)
        plain, pod.argv = pod.argv, [*strace, *pod.argv]
        killed = pod.launch().process
        eventually("the kill", lambda: killed.child.poll() is not None or killed.logged("ready"))
        assert killed.child.poll() == -signal.SIGKILL, killed.output()

        pod.argv, facts = plain, facts_of("1", "state")
        assert_remembered(pod.start(), facts)
        assert [path.name for path in (tmp_path / "state").glob("store*")] == ["store"]
        assert_verifies(pod, facts)
