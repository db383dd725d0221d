//! How people answer: buttons, typed replies and blanket rejections.

use std::time::SystemTime;

use crate::support::ApprovalState::{Approved, Pending, Rejected};
use crate::support::*;

#[test]
fn only_the_requester_approves_and_a_second_vote_extends_nothing() {
    let sidecar = Sidecar::start();
    let id = sidecar.raise(&scale(1).by(BOB));
    for other in [ALICE, VICTOR] {
        sidecar.record(approve(other, &id)).refused(Reason::NotRequester);
        assert!(!sidecar.record(reply(other, "approve")).refused(Reason::NotRequester).forward_to_agent);
    }
    assert_eq!(sidecar.approval(&id).votes, []);

    let first = sidecar.record(approve("BOB@example.com ", &id)).recorded().approvals;
    assert_eq!(sidecar.record(approve(BOB, &id)).recorded().approvals, first);
    assert_eq!(sidecar.events(&[EventKind::ApprovalGiven]).len(), 1);
}

#[test]
fn a_machine_cannot_vote_for_its_own_call() {
    let mut sidecar = Sidecar::prepare(&POLICY.replace("admin: [", "admin: ['service:pager', "));
    sidecar.launch();
    let id = sidecar.raise(&delete().by("service:pager"));
    let vote = sidecar.client("approver").record(approve("service:pager", &id));
    assert!(!vote.is_ok_and(|answer| answer.outcome() == Outcome::Recorded));
    sidecar.record(approve(BOB, &id)).refused(Reason::RoleTooLow);
    sidecar.record(approve(CAROL, &id)).recorded();
    sidecar.check(&delete().by("service:pager")).spends(&id);
}

#[test]
fn anyone_with_a_role_rejects_until_the_approval_is_spent() {
    let mut sidecar = Sidecar::prepare(&POLICY.replace("roles:", "roles:\n  default: none"));
    sidecar.launch();
    let id = sidecar.raise_and_approve(&delete());
    sidecar.record(reject(VICTOR, &id, "")).refused(Reason::RoleTooLow);
    sidecar.record(RecordApprovalRequest { groups: strings(&["sre"]), ..reject(VICTOR, &id, "") }).recorded();
    sidecar.record(approve(ALICE, &id)).refused(Reason::ApprovalRejected);
    sidecar.check(&delete()).denied(Reason::ApprovalRejected);

    let spent = sidecar.raise_and_approve(&scale(1));
    sidecar.check(&scale(1)).spends(&spent);
    sidecar.record(reject(BOB, &spent, "")).refused(Reason::ApprovalUsed);
}

#[test]
fn a_fan_out_is_answered_in_parts_each_all_or_nothing() {
    let sidecar = Sidecar::start();
    let [a, b, c] = [1, 2, 3].map(|n| sidecar.raise(&scale(n)));
    let bobs = sidecar.raise(&scale(4).by(BOB));
    let states = || [&a, &b, &c].map(|id| sidecar.state(id));

    let good = [(a.as_str(), Choice::Approve), (b.as_str(), Choice::Reject)];
    for (bad, reason) in [(bobs.as_str(), Reason::NotRequester), ("no-such-id", Reason::ApprovalNotFound)] {
        sidecar.record(decide(ALICE, &[good[0], good[1], (bad, Choice::Approve)], "")).refused(reason);
        assert_eq!(states(), [Pending; 3]);
    }
    assert_eq!(ids(&sidecar.record(decide(ALICE, &good, "")).recorded().approvals), [a.as_str(), b.as_str()]);
    assert_eq!(states(), [Approved, Rejected, Pending]);
    sidecar.check(&scale(1)).spends(&a);
    sidecar.record(approve(ALICE, &c)).recorded();
    sidecar.check(&scale(3)).spends(&c);
}

#[test]
fn reject_all_reaches_the_persons_own_approvals_under_a_path() {
    let sidecar = Sidecar::start();
    let raised = [
        sidecar.raise(&scale(1).via(&["root", "db"])),
        sidecar.raise_and_approve(&scale(2).via(&["root", "db", "backup"])),
        sidecar.raise(&scale(3).via(&["root", "dba"])),
        sidecar.raise(&scale(4).via(&["root"])),
        sidecar.raise(&scale(5).via(&["root", "db"]).by(BOB)),
        sidecar.raise(&scale(6).via(&["root", "db"]).within("thread-2")),
    ];
    assert_eq!(ids(&sidecar.record(reject_all(ALICE, &["root", "db"], "hands off")).recorded().approvals), raised[..2]);
    assert_has(&sidecar.check(&scale(2)).denied(Reason::ApprovalRejected).message, "hands off");
    assert_eq!(sidecar.open_ids(), raised[2..]);
    sidecar.record(reject_all(ALICE, &[], "")).recorded();
    assert_eq!(sidecar.open_ids(), raised[4..]);
}

#[test]
fn a_reply_approves_only_with_a_whole_deliberate_phrase() {
    let sidecar = Sidecar::start();
    let id = sidecar.raise(&delete());
    for text in ["", "OK!", "yes", "approve?", "approve it but slowly", "I approve", "disapprove", "notes", "stopwatch"]
    {
        let answer = sidecar.record(reply(ALICE, text));
        assert_eq!((answer.outcome(), answer.forward_to_agent), (Outcome::NotADecision, true), "{text}");
    }
    assert_eq!(sidecar.state(&id), Pending);

    for text in ["approve", "APPROVED", "/confirm", "Confirmed!", " proceed. ", "go ahead"] {
        let id = sidecar.raise(&delete());
        assert!(!sidecar.record(reply(ALICE, text)).recorded().forward_to_agent);
        sidecar.check(&delete()).spends(&id);
    }
    assert!(sidecar.record(reply(ALICE, "approve")).refused(Reason::NothingPending).forward_to_agent);
}

#[test]
fn among_several_a_reply_needs_a_code() {
    let sidecar = Sidecar::start();
    let [first, second] = [1, 2].map(|n| sidecar.check(&scale(n)).held());
    let bobs = sidecar.check(&scale(3).by(BOB)).held();
    let elsewhere = sidecar.check(&scale(4).within("thread-2")).held();

    let candidates = sidecar.record(reply(ALICE, "approve")).refused(Reason::AmbiguousReply).approvals;
    assert_eq!(ids(&candidates), [first.id.as_str(), second.id.as_str()]);
    sidecar.record(reply(ALICE, &format!("approve {}", bobs.code))).refused(Reason::NotRequester);
    assert_ne!(sidecar.record(reply(ALICE, &format!("approve {}", elsewhere.code))).outcome(), Outcome::Recorded);
    sidecar.record(reply(ALICE, &format!("Approve {}.", second.code.to_lowercase()))).recorded();
    sidecar.record(reply(BOB, "approve")).recorded();
    let states = [first, second, bobs, elsewhere].map(|approval| sidecar.state(&approval.id));
    assert_eq!(states, [Pending, Approved, Approved, Pending]);
}

#[test]
fn a_reply_delivered_late_or_twice_means_what_it_meant() {
    let sidecar = Sidecar::start();
    let early_yes = reply(ALICE, "approve");
    let early_no = reply(ALICE, "no");
    let first = sidecar.raise(&delete());
    sidecar.record(early_yes).refused(Reason::NothingPending);
    assert_eq!(sidecar.record(early_no).outcome(), Outcome::NotADecision);

    let yes = reply(ALICE, "approve");
    let later = sidecar.raise(&scale(1));
    let ambiguous = reply(ALICE, "approve");
    assert_eq!(ids(&sidecar.record(yes.clone()).recorded().approvals), [first.as_str()]);
    sidecar.check(&delete()).spends(&first);

    let repeat = sidecar.raise(&delete());
    sidecar.record(yes);
    sidecar.record(ambiguous).refused(Reason::AmbiguousReply);
    assert_eq!([sidecar.state(&later), sidecar.state(&repeat)], [Pending; 2]);
}

#[test]
fn a_reply_cannot_approve_a_call_that_the_agent_swapped_in() {
    let sidecar = Sidecar::start();
    let seen = sidecar.raise(&scale(1));
    let typed = SystemTime::now();
    sidecar.client("agent").cancel(&seen).unwrap();
    let swapped = sidecar.raise(&delete());

    let in_flight = reply_with(ALICE, "approve", |reply| reply.send_time = Some(typed.into()));
    sidecar.record(in_flight).refused(Reason::ApprovalCancelled);
    let shown =
        |id: &str| reply_with(ALICE, "approve", |reply| reply.shown = Some(Shown { approval_ids: vec![id.into()] }));
    sidecar.record(shown(&seen)).refused(Reason::NotShown);
    assert_eq!(sidecar.state(&swapped), Pending);
    sidecar.record(shown(&swapped)).recorded();
}

#[test]
fn a_refusing_word_rejects_what_the_sender_has_open() {
    let sidecar = Sidecar::start();
    let bobs = sidecar.raise(&scale(1).by(BOB));
    let texts = ["no", "Deny.", "reject that", "cancel it", "STOP!", "abort, wrong cluster", "don't do it"];
    for (n, text) in texts.into_iter().enumerate() {
        let open = [sidecar.raise(&scale(n)), sidecar.raise_and_approve(&scale(n + 100))];
        let answer = sidecar.record(reply(ALICE, text)).recorded();
        assert!(answer.forward_to_agent);
        assert_eq!(ids(&answer.approvals), open);
        assert_has(&sidecar.check(&scale(n)).denied(Reason::ApprovalRejected).message, text);
    }
    assert_eq!(sidecar.record(reply(ALICE, "no")).outcome(), Outcome::NotADecision);

    let kept = sidecar.raise(&scale(50));
    let dropped = sidecar.check(&scale(51)).held();
    sidecar.record(reply(ALICE, &format!("reject {}", dropped.code))).recorded();
    assert_eq!(sidecar.open_ids(), [bobs, kept]);
}
