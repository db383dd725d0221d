//! A state folder on a file system that really fills up.

use std::fs;
use std::io::{self, ErrorKind};
use std::process::Command;

use tempfile::TempDir;

use crate::support::*;

struct SmallDisk(TempDir);

impl SmallDisk {
    fn mount() -> Self {
        let folder = tempfile::tempdir().unwrap();
        let (code, output) =
            run(Command::new("mount").args(["-t", "tmpfs", "-o", "size=16m", "tmpfs"]).arg(folder.path()));
        assert_eq!(code, 0, "this test must be able to mount a tmpfs: {output}");
        Self(folder)
    }

    fn fill(&self) {
        let mut ballast = fs::File::create(self.0.path().join("ballast")).unwrap();
        let error = io::copy(&mut io::Read::take(io::repeat(1), 32 * MIB as u64), &mut ballast).unwrap_err();
        assert_eq!(error.kind(), ErrorKind::StorageFull);
    }

    /// Fills it but for this many bytes.
    fn leave(&self, room: usize) {
        self.fill();
        let ballast = fs::File::options().write(true).open(self.0.path().join("ballast")).unwrap();
        ballast.set_len(ballast.metadata().unwrap().len() - room as u64).unwrap();
    }

    fn clear(&self) {
        fs::remove_file(self.0.path().join("ballast")).unwrap();
    }
}

impl Drop for SmallDisk {
    fn drop(&mut self) {
        let _ = Command::new("umount").arg(self.0.path()).status();
    }
}

/// Fills the disk, has `first` be the call that finds out, and follows the sidecar through to recovery.
fn survives_a_full_disk(first: CheckToolRequest) {
    let disk = SmallDisk::mount();
    let mut sidecar = Sidecar::prepare(POLICY);
    sidecar.flag("--state-dir", disk.0.path().join("state")).launch();
    let pending = sidecar.raise(&scale(1).saving("snapshot"));
    let approved = sidecar.raise_and_approve(&scale(2));
    let agent = sidecar.client("agent");

    disk.fill();
    // Too large for the room left in a file's last page.
    let bulky = |call: CheckToolRequest| call.args(json!({"text": "x".repeat(32 * KIB)}));
    assert_unavailable(agent.check(&bulky(first)));
    assert_unavailable(agent.check(&bulky(read())));
    sidecar.wait_until_unready("No space left");
    assert_unavailable(agent.check(&read()));
    assert_unavailable(agent.check(&scale(2)));
    fails(Code::Unavailable, sidecar.client("approver").record(approve(ALICE, &pending)));
    fails(Code::Unavailable, agent.cancel(&pending));

    disk.clear();
    sidecar.wait_until_ready();
    sidecar.check(&read()).allowed();
    assert_eq!(sidecar.open_ids(), [pending.as_str(), approved.as_str()]);
    sidecar.check(&scale(2)).spends(&approved);
    let later = sidecar.raise_and_approve(&delete());

    sidecar.crash_and_restart();
    assert_eq!(sidecar.client("agent").get(&pending).unwrap().resume_state, b"snapshot");
    sidecar.check(&delete()).spends(&later);
    assert_unbroken(&sidecar.events(&[]));
    sidecar.assert_audit_verifies();
}

#[test]
#[ignore = "needs root, to mount a tmpfs"]
fn a_disk_that_fills_under_a_read_refuses_calls_until_it_clears() {
    survives_a_full_disk(read());
}

#[test]
#[ignore = "needs root, to mount a tmpfs"]
fn a_disk_that_fills_under_a_new_approval_refuses_calls_until_it_clears() {
    survives_a_full_disk(delete());
}

/// Repeats `write` until the disk is full, which a different write finds out for each amount of room.
fn recovers_wherever_the_room_ends(write: impl Fn(&Sidecar, usize) -> bool) {
    for room in (1..9).map(|step| step * 170 * KIB) {
        let disk = SmallDisk::mount();
        let mut sidecar = Sidecar::prepare(POLICY);
        sidecar.flag("--state-dir", disk.0.path().join("state")).launch();
        let approved = sidecar.raise_and_approve(&scale(1));
        disk.leave(room);
        assert!((0..100).any(|n| !write(&sidecar, n)), "the disk never filled");

        disk.clear();
        sidecar.wait_until_ready();
        sidecar.check(&scale(1)).spends(&approved);
        sidecar.freeze(Freeze { from_level: Level::Read.into(), ..incident() });
        sidecar.check(&read()).denied(Reason::Frozen);
    }
}

#[test]
#[ignore = "needs root, to mount a tmpfs"]
fn a_disk_that_fills_under_large_arguments_recovers() {
    recovers_wherever_the_room_ends(|sidecar, n| {
        let call = delete().args(json!({"n": n, "text": "x".repeat(100_000)}));
        sidecar.client("agent").check(&call).is_ok_and(|answer| answer.verdict() == Verdict::ApprovalRequired)
    });
}

/// Records that hold long messages make the pages that sled cannot fail to write and still be closed.
#[test]
#[ignore = "needs root, to mount a tmpfs"]
fn a_disk_that_fills_under_large_records_recovers() {
    recovers_wherever_the_room_ends(|sidecar, n| {
        let held = sidecar.client("agent").check(&scale(n + 2)).ok().and_then(|answer| answer.approval);
        held.is_some_and(|held| sidecar.client("approver").record(reject(ALICE, &held.id, &"x".repeat(16_000))).is_ok())
    });
}
