//! The journal's syncs, watched and disturbed with strace.

use std::fs;
use std::process::{Child, Command};

use rustix::process::Signal;

use crate::support::*;

/// Holds each sync back, so that an answer which does not wait for it is sure to come first.
const SLOW_SYNCS: &str = "inject=fdatasync:delay_enter=500000";
const FAILING_SYNCS: &str = "inject=fdatasync:error=EIO";

struct Strace(Child);

impl Drop for Strace {
    fn drop(&mut self) {
        signal(&self.0, Signal::TERM);
        let _ = self.0.wait();
    }
}

/// Runs `action` with strace attached to the sidecar. Returns its result and the trace.
fn traced<T>(sidecar: &Sidecar, injection: &str, action: impl FnOnce() -> T) -> (T, String) {
    let trace = sidecar.path("trace");
    let notices = sidecar.path("strace.log");
    let mut command = Command::new("strace");
    command.args([
        "-f",
        "-y",
        "-s",
        "65536",
        "-e",
        "trace=write,writev,pwrite64,sendto,sendmsg,fdatasync,sync_file_range",
    ]);
    command.args(["-e", injection, "-p", &sidecar.process().id().to_string(), "-o"]).arg(&trace);
    let strace = Strace(command.stderr(fs::File::create(&notices).unwrap()).spawn().expect("strace is needed"));
    let notice = wait_for("strace", || fs::read_to_string(&notices).ok().filter(|text| text.ends_with('\n')));
    assert_has(&notice, "attached");
    let result = action();
    drop(strace);
    (result, fs::read_to_string(trace).unwrap())
}

/// Whether a sync of the journal began after the last write of `id` to it, and ended before `id` went to a socket.
fn synced_before_answer(trace: &str, id: &str) -> bool {
    // An id may straddle two buffers of one write.
    let trace = regex::Regex::new(r#"", iov_len=\d+\}, \{iov_base=""#).unwrap().replace_all(trace, "");
    let lines: Vec<_> = trace.lines().collect();
    let mentions = |file: &str, line: &str| line.contains(file) && line.contains(id);
    let written = lines.iter().rposition(|line| mentions(".jsonl>", line)).expect("no write to the journal");
    let answered = lines.iter().position(|line| mentions("<socket:", line)).expect("no answer");

    // Each line starts with its thread. A call that another thread interrupts takes two lines.
    let mut syncing = Vec::new();
    lines.get(written..answered).unwrap_or_default().iter().any(|line| {
        let thread = line.split(' ').next();
        if line.contains(" fdatasync(") && line.contains(".jsonl>") {
            syncing.push(thread);
        }
        let ended = syncing.contains(&thread) && !line.ends_with("<unfinished ...>");
        syncing.retain(|&other| !ended || other != thread);
        ended && line.contains(" = 0")
    })
}

#[test]
#[ignore = "needs root and strace"]
fn each_change_of_state_is_synced_before_its_answer() {
    let sidecar = Sidecar::start();
    let to_reject = sidecar.raise(&scale(1));
    let to_cancel = sidecar.raise(&scale(2));
    let synced = |name: &str, action: &dyn Fn() -> Approval| {
        let (approval, trace) = traced(&sidecar, SLOW_SYNCS, action);
        assert!(synced_before_answer(&trace, &approval.id), "{name} was answered too soon:\n{trace}");
        approval.id
    };
    let id = synced("raise", &|| sidecar.check(&delete()).held());
    synced("approve", &|| sidecar.record(approve(ALICE, &id)).recorded().approvals.remove(0));
    synced("spend", &|| *sidecar.check(&delete()).spends(&id).approval.unwrap());
    synced("reject", &|| sidecar.record(reject(ALICE, &to_reject, "")).recorded().approvals.remove(0));
    synced("cancel", &|| sidecar.client("agent").cancel(&to_cancel).unwrap());
}

/// Also the control for the test above: the same checker notices an answer that does not wait.
#[test]
#[ignore = "needs root and strace"]
fn a_read_is_written_before_its_answer_and_synced_after_it() {
    let sidecar = Sidecar::start();
    let (id, trace) = traced(&sidecar, SLOW_SYNCS, || {
        let id = sidecar.check(&read()).allowed().decision_id;
        wait_until("a sync after the answer", || {
            let trace = fs::read_to_string(sidecar.path("trace")).unwrap();
            let mut later = trace.lines().skip_while(|line| !line.contains(&id));
            later.any(|line| line.contains(" fdatasync(") && line.contains(".jsonl>"))
        });
        id
    });
    assert_has(trace.lines().find(|line| line.contains(&id)).unwrap(), ".jsonl>");
    assert!(!synced_before_answer(&trace, &id), "{trace}");
}

#[test]
#[ignore = "needs root and strace"]
fn failing_syncs_allow_nothing_and_the_sidecar_recovers() {
    let mut sidecar = Sidecar::start();
    let [attempted, untouched] = [1, 2].map(|n| sidecar.raise_and_approve(&scale(n)));
    let pending = sidecar.raise(&scale(3));

    let ((), trace) = traced(&sidecar, FAILING_SYNCS, || {
        for call in [scale(1), scale(1), delete(), read()] {
            assert_unavailable(sidecar.client("agent").check(&call));
        }
        fails(Code::Unavailable, sidecar.client("approver").record(approve(ALICE, &pending)));
        sidecar.wait_until_unready("Input/output error");
        assert_unavailable(sidecar.client("agent").check(&read()));
    });
    assert_has(&trace, "(INJECTED)");

    sidecar.wait_until_ready();
    sidecar.check(&read()).allowed();
    sidecar.check(&scale(2)).spends(&untouched);
    assert_eq!(sidecar.state(&pending), ApprovalState::Pending);
    // The failed attempt may or may not have spent it. Either way this leaves it spent, on one record.
    sidecar.check(&scale(1).resuming(&attempted));
    sidecar.crash_and_restart();
    sidecar.check(&scale(1).resuming(&attempted)).denied(Reason::ApprovalUsed);
    assert_eq!(sidecar.events(&[EventKind::ApprovalUsed]).len(), 2);
    assert_unbroken(&sidecar.events(&[]));
    sidecar.assert_audit_verifies();
}

#[test]
#[ignore = "needs root and strace"]
fn whichever_write_or_sync_fails_an_approval_and_its_grant_are_spent_at_most_once() {
    let mut sidecar = Sidecar::start();
    let mut rounds = 0;
    // The journal's writes and sled's are both `pwrite64`. strace counts each thread's calls apart.
    for (syscall, error) in [("pwrite64", "ENOSPC"), ("fdatasync", "EIO"), ("sync_file_range", "EIO")] {
        for nth in 1.. {
            rounds += 1;
            let call = scale(rounds);
            let [agent, approver, executor] = ["agent", "approver", "executor"].map(|kind| sidecar.client(kind));
            let spend = |agent: &Client, id: &str| {
                agent.check(&call.clone().resuming(id)).ok().filter(|answer| answer.verdict() == Verdict::Allow)
            };
            let redeem = |executor: &Client, grant: &str| {
                executor.redeem(grant, &call).is_ok_and(|answer| answer.verdict() == Verdict::Allow)
            };
            let ((id, grant, redeemed), trace) =
                traced(&sidecar, &format!("inject={syscall}:error={error}:when={nth}"), || {
                    let id = wait_for("the call to be held", || agent.check(&call).ok()?.approval).id;
                    wait_until("an answer to the vote", || approver.record(approve(ALICE, &id)).is_ok());
                    let grant = spend(&agent, &id).map(|answer| answer.grant);
                    (id, grant.clone(), grant.is_some_and(|grant| redeem(&executor, &grant)))
                });
            let mut allows = usize::from(grant.is_some());
            let mut redemptions = usize::from(redeemed);
            for _ in 0..2 {
                wait_until("recovery", || sidecar.status().store_error.is_empty());
                allows += usize::from(spend(&sidecar.client("agent"), &id).is_some());
                redemptions +=
                    usize::from(grant.as_ref().is_some_and(|grant| redeem(&sidecar.client("executor"), grant)));
                sidecar.crash_and_restart();
            }
            assert!(allows <= 1 && redemptions <= 1, "{syscall} {nth}: {allows} allows, {redemptions} redemptions");
            if !trace.contains("(INJECTED)") {
                assert!(nth > 1 && redeemed, "{syscall} was called only {nth} times, or the control failed");
                break;
            }
        }
    }
    sidecar.assert_audit_verifies();
}

#[test]
#[ignore = "needs root and strace"]
fn a_disk_that_hangs_gets_refusals_until_it_answers_again() {
    for (syscall, first) in [("pwrite64", read()), ("fdatasync", scale(1))] {
        let sidecar = Sidecar::start();
        // Far longer than a test waits. The delay ends when strace lets go.
        traced(&sidecar, &format!("inject={syscall}:delay_enter=600s"), || {
            assert_unavailable(sidecar.client("agent").check(&first));
            sidecar.wait_until_unready("the disk has not answered");
            assert_unavailable(sidecar.client("agent").check(&read()));
            assert_unavailable(sidecar.client("agent").check(&scale(2)));
        });
        sidecar.wait_until_ready();
        sidecar.check(&read()).allowed();
        sidecar.allow(&scale(3));
        assert_unbroken(&sidecar.events(&[]));
    }
}
