//! Crashes, and state folders that are not as the sidecar left them.

use std::fs;
use std::path::Path;
use std::process::Command;
use std::sync::atomic::{AtomicUsize, Ordering::SeqCst};

use rustix::process::Signal;

use crate::support::*;

fn copy_folder(from: &Path, to: &Path) {
    assert_eq!(run(Command::new("cp").arg("-a").args([from, to])).0, 0);
}

#[test]
fn a_kill_loses_no_approval_in_any_state() {
    let mut sidecar = Sidecar::start();
    let call = |n| scale(n).previewing("old", "new").via(&["root"]).saving("snapshot");
    let with_secret = delete().args(json!({"password": "only-in-the-store"}));
    let raised = [0, 1, 2, 3, 4].map(|n| sidecar.raise(&call(n)));
    let [pending, approved, used, rejected, cancelled] = &raised;
    let secret = sidecar.raise_and_approve(&with_secret);
    sidecar.record(decide(ALICE, &[(approved, Choice::Approve), (used, Choice::Approve)], "fine")).recorded();
    sidecar.check(&call(2)).spends(used);
    sidecar.record(reject(BOB, rejected, "not today")).recorded();
    sidecar.client("agent").cancel(cancelled).unwrap();
    sidecar.check(&call(0).resuming(pending).in_mode(Mode::Prepare).saving("newer")).held();
    let snapshot = |sidecar: &Sidecar| {
        raised.iter().chain([&secret]).map(|id| sidecar.client("agent").get(id).unwrap()).collect::<Vec<_>>()
    };
    let before = snapshot(&sidecar);

    sidecar.crash_and_restart();
    assert_eq!(snapshot(&sidecar), before);
    assert_eq!(&sidecar.raise(&call(0)), pending);
    sidecar.check(&call(1)).spends(approved);
    assert_eq!(&sidecar.check(&call(2)).held().repeats_id, used);
    assert_has(&sidecar.check(&call(3)).denied(Reason::ApprovalRejected).message, "not today");
    sidecar.check(&with_secret).spends(&secret);
}

#[test]
fn whatever_was_answered_before_a_kill_under_load_still_holds() {
    let mut sidecar = Sidecar::start();
    for round in 0..3 {
        let agent = sidecar.client("agent");
        let approver = sidecar.client("approver");
        let done = AtomicUsize::new(0);
        let run_one = |n| {
            let id = agent.check(&scale(n)).ok()?.held().id;
            approver.record(approve(ALICE, &id)).ok()?.recorded();
            let decision = agent.check(&scale(n)).ok()?.spends(&id).decision_id;
            if done.fetch_add(1, SeqCst) == 20 {
                signal(sidecar.process(), Signal::KILL);
            }
            Some((n, id, decision))
        };
        let spent =
            at_once(6, |thread| ((round * 6 + thread) * 1000..).map_while(run_one).collect::<Vec<_>>()).concat();
        assert!(spent.len() > 20);

        sidecar.crash_and_restart();
        let events = sidecar.events(&[]);
        assert_unbroken(&events);
        for (n, id, decision) in spent {
            assert!(events.iter().any(|event| event.kind() == EventKind::Checked && event.decision_id == decision));
            sidecar.check(&scale(n).resuming(&id)).denied(Reason::ApprovalUsed);
        }
    }
    sidecar.assert_audit_verifies();
}

#[test]
fn the_clock_runs_while_the_sidecar_is_down() {
    let mut sidecar = Sidecar::start_with("approvals: {valid_for: 1s}");
    let id = sidecar.raise(&delete());
    let approved = sidecar.record(approve(ALICE, &id)).recorded().approvals.remove(0);
    sidecar.kill();
    let deadline = std::time::SystemTime::try_from(approved.expire_time.unwrap()).unwrap();
    wait_until("the deadline", || deadline.elapsed().is_ok());

    sidecar.launch();
    sidecar.check(&delete().resuming(&id)).denied(Reason::ApprovalExpired);
    wait_until("the expiry's event", || !sidecar.events(&[EventKind::ApprovalExpired]).is_empty());
    sidecar.crash_and_restart();
    assert_eq!(sidecar.state(&id), ApprovalState::Expired);
    assert_eq!(sidecar.events(&[EventKind::ApprovalExpired]).len(), 1);
}

/// Closes three approved calls, lets `spoil` have `store/` and a copy from before, and asserts that they stay closed.
fn closed_approvals_stay_closed(spoil: impl FnOnce(&Path, &Path)) {
    let mut sidecar = Sidecar::start();
    let store = sidecar.state_dir().join("store");
    let backup = sidecar.path("backup");
    let [used, rejected, cancelled] = [0, 1, 2].map(|n| sidecar.raise_and_approve(&scale(n)));
    sidecar.drain();
    copy_folder(&store, &backup);

    sidecar.launch();
    sidecar.check(&scale(0)).spends(&used);
    sidecar.record(reject(BOB, &rejected, "")).recorded();
    sidecar.client("agent").cancel(&cancelled).unwrap();
    let orphan = sidecar.raise(&delete().args(json!({"password": "only-in-the-store"})));
    sidecar.kill();
    spoil(&store, &backup);

    sidecar.launch();
    sidecar.check(&scale(0).resuming(&used)).denied(Reason::ApprovalUsed);
    sidecar.check(&scale(1).resuming(&rejected)).denied(Reason::ApprovalRejected);
    sidecar.check(&scale(2).resuming(&cancelled)).denied(Reason::ApprovalCancelled);
    // Nobody can be shown its arguments any more.
    sidecar.record(approve(ALICE, &orphan)).refused(Reason::ApprovalExpired);

    let fresh = sidecar.raise_and_approve(&scale(0));
    assert_ne!(fresh, used);
    sidecar.crash_and_restart();
    sidecar.check(&scale(0)).spends(&fresh);
    sidecar.assert_audit_verifies();
}

#[test]
fn a_stale_store_revives_nothing() {
    closed_approvals_stay_closed(|store, backup| {
        fs::remove_dir_all(store).unwrap();
        fs::rename(backup, store).unwrap();
    });
}

#[test]
fn a_missing_store_revives_nothing() {
    closed_approvals_stay_closed(|store, _| fs::remove_dir_all(store).unwrap());
}

#[test]
fn a_store_of_garbage_revives_nothing() {
    closed_approvals_stay_closed(|store, _| {
        for file in fs::read_dir(store).unwrap().map(|entry| entry.unwrap().path()).filter(|path| path.is_file()) {
            fs::write(file, "garbage\n".repeat(KIB)).unwrap();
        }
    });
}

#[test]
fn a_store_from_another_sidecar_approves_nothing() {
    let mut theirs = Sidecar::start();
    let mut ours = Sidecar::start();
    let id = theirs.raise_and_approve(&delete());
    theirs.drain();
    ours.drain();
    fs::remove_dir_all(ours.state_dir().join("store")).unwrap();
    copy_folder(&theirs.state_dir().join("store"), &ours.state_dir().join("store"));
    ours.launch();
    ours.check(&delete().resuming(&id)).denied(Reason::ApprovalExpired);
}

#[test]
fn a_torn_last_line_is_cut() {
    let mut sidecar = Sidecar::start();
    let id = sidecar.raise_and_approve(&delete());
    let before = sidecar.events(&[]);
    sidecar.kill();
    let segment = sidecar.segments().pop().unwrap();
    let whole = fs::read_to_string(&segment).unwrap();
    fs::write(&segment, format!("{whole}{:.40}", whole.lines().last().unwrap())).unwrap();

    sidecar.launch();
    sidecar.check(&delete()).spends(&id);
    let events = sidecar.events(&[]);
    assert!(events.starts_with(&before));
    assert_unbroken(&events);
    sidecar.assert_audit_verifies();
}

#[test]
fn damage_to_the_journal_is_reported_and_never_skipped() {
    let mut sidecar = Sidecar::start();
    let id = sidecar.raise_and_approve(&delete());
    sidecar.check(&delete()).spends(&id);
    sidecar.check(&read().by(VICTOR)).allowed();
    sidecar.check(&read()).allowed();
    sidecar.drain();
    let segment = sidecar.segments().pop().unwrap();
    let whole = fs::read_to_string(&segment).unwrap();
    let line = whole.split_inclusive('\n').find(|line| line.contains(VICTOR)).unwrap();

    for replacement in [line.replace(VICTOR, BOB), String::new(), line.repeat(2), "\0\0\0\n".into()] {
        let damaged = whole.replace(line, &replacement);
        fs::write(&segment, &damaged).unwrap();
        let (code, finding) = sidecar.verify_audit();
        assert_eq!(code, 1, "{finding}");
        for said in [finding, sidecar.fails_to_launch()] {
            assert_has(&said, segment.file_name().unwrap().to_str().unwrap());
        }
        assert_eq!(fs::read_to_string(&segment).unwrap(), damaged, "the evidence is left as it was");
    }
    fs::write(&segment, whole).unwrap();
    sidecar.assert_audit_verifies();
    sidecar.launch();
    sidecar.check(&delete().resuming(&id)).denied(Reason::ApprovalUsed);
}

#[test]
fn a_journal_that_is_deleted_in_use_is_put_back_with_every_answer() {
    let mut sidecar = Sidecar::start();
    let mut following = sidecar.client("admin").audit(following(&[EventKind::Checked])).unwrap();
    let mut answered = vec![sidecar.check(&read()).allowed().decision_id];
    assert_eq!(following.event().decision_id, answered[0]);
    std::fs::remove_dir_all(sidecar.state_dir().join("audit")).unwrap();
    answered.push(sidecar.check(&read()).allowed().decision_id);
    wait_until("the journal to be back", || sidecar.log().contains("has been put back"));
    answered.push(sidecar.check(&read()).allowed().decision_id);
    assert_eq!([(); 2].map(|()| following.event().decision_id), answered[1..]);

    sidecar.crash_and_restart();
    let audited: Vec<_> = sidecar.events(&[EventKind::Checked]).into_iter().map(|event| event.decision_id).collect();
    assert_eq!(audited, answered);
    sidecar.write("keys", sidecar.cli(&["keys", "show"]).1);
    let (code, output) = sidecar.cli(&["audit", "verify", "--public-key", "keys"]);
    assert_eq!(code, 0, "{output}");
}

#[test]
fn a_journal_that_is_emptied_or_replaced_in_use_stops_all_answers() {
    type Harm = fn(&std::path::Path);
    let harms: [(&str, Harm); 2] = [
        ("was cut", |segment| std::fs::write(segment, "").unwrap()),
        ("was replaced", |segment| replace_file(segment, std::fs::read(segment).unwrap())),
    ];
    for (cause, harm) in harms {
        let sidecar = Sidecar::start();
        harm(&sidecar.segments()[0]);
        sidecar.wait_until_unready(cause);
        assert_unavailable(sidecar.client("agent").check(&read()));
        assert_unavailable(sidecar.client("agent").check(&scale(1)));
    }
}
