//! An approval's life, as the agent sees it: raised, answered, spent once.

use std::time::{Duration, SystemTime};

use sha2::{Digest, Sha256};

use crate::support::*;

fn lifetime(start: Option<prost_types::Timestamp>, approval: &Approval) -> Duration {
    let time = |timestamp: Option<prost_types::Timestamp>| SystemTime::try_from(timestamp.unwrap()).unwrap();
    time(approval.expire_time).duration_since(time(start)).unwrap()
}

#[test]
fn a_call_is_held_approved_run_once_and_held_again() {
    let sidecar = Sidecar::start();
    let call = scale(3).previewing("replicas: 2", "replicas: 3").via(&["root", "k8s"]);
    let answer = sidecar.check(&call);
    let approval = answer.clone().held();
    assert_lacks(&answer.message, &approval.code);
    assert_eq!(
        [&approval.agent, &approval.requester, &approval.conversation, &approval.tool, &approval.reason],
        ["default", ALICE, THREAD, "scale_deployment", "changes the replica count"]
    );
    assert_eq!((&approval.preview, &approval.context), (&call.preview, &call.context));
    assert_eq!(approval.quorum.as_ref().map(|quorum| (quorum.requester, quorum.others)), Some((true, 0)));
    assert_eq!(lifetime(approval.create_time, &approval), Duration::from_secs(300));
    assert!(approval.resume_prompt.is_empty() && approval.repeats_id.is_empty() && !approval.requester_verified);

    let approved = sidecar.record(approve(ALICE, &approval.id)).recorded().approvals.remove(0);
    assert_eq!((approved.state(), approved.votes[0].subject.as_str()), (ApprovalState::Approved, ALICE));
    assert_eq!(lifetime(approved.votes[0].time, &approved), Duration::from_secs(120));
    assert_has(&approved.resume_prompt, "scale_deployment");
    assert_has(&approved.resume_prompt, r#"{"namespace":"web","replicas":3}"#);

    sidecar.check(&call).spends(&approval.id);
    sidecar.check(&call.clone().resuming(&approval.id)).denied(Reason::ApprovalUsed);
    let again = sidecar.check(&call).held();
    assert_ne!(again.id, approval.id);
    assert_eq!(again.repeats_id, approval.id);
}

#[test]
fn an_approval_outlives_the_session_the_connection_and_the_spelling() {
    let sidecar = Sidecar::start();
    let session = |name: &str| CallContext {
        agent_path: strings(&["root", name]),
        session_id: name.into(),
        call_id: name.into(),
        justification: format!("because {name}"),
    };
    let id = sidecar.raise_and_approve(&scale(3).with_context(session("first")));
    let retry = scale(3).args("{ \"replicas\": 30e-1,\n\"namespace\": \"\\u0077eb\" }").with_context(session("second"));
    sidecar.on_socket().check(&retry).unwrap().spends(&id);
}

#[test]
fn arguments_are_shown_and_hashed_in_canonical_form() {
    let sidecar = Sidecar::start();
    for (sent, canonical) in [
        ("", "{}"),
        (r#"{"b": [1.50, 1E21, -0.0], "a": "\u00e9\/\u000a"}"#, r#"{"a":"é/\n","b":[1.5,1e+21,0]}"#),
        (r#"{"id": 123456789012345678901234567890}"#, r#"{"id":123456789012345678901234567890}"#),
        (r#"{"id": 123456789012345678901234567891}"#, r#"{"id":123456789012345678901234567891}"#),
    ] {
        let approval = sidecar.check(&delete().args(sent)).held();
        assert_eq!(approval.args_json, canonical);
        assert_eq!(approval.args_hash, hex::encode(Sha256::digest(canonical)));
    }
}

#[test]
fn each_part_of_the_key_makes_a_different_call() {
    let sidecar = Sidecar::start();
    let call = || scale(3).previewing("ab", "c");
    let id = sidecar.raise_and_approve(&call());
    for (part, other) in [
        ("requester", call().by(CAROL)),
        ("conversation", call().within("thread-2")),
        ("tool", CheckToolRequest { tool: "create_silence".into(), ..call() }),
        ("level", call().declaring(Level::Destructive)),
        ("argument", call().args(json!({"namespace": "web", "replicas": "3"}))),
        ("preview", call().previewing("a", "bc")),
        ("preview", scale(3)),
    ] {
        assert_has(&sidecar.check(&other.clone().resuming(&id)).denied(Reason::ApprovalMismatch).message, part);
        assert_ne!(sidecar.raise(&other), id, "{part}");
    }
    sidecar.check(&call().resuming(&id)).spends(&id);
}

#[test]
fn a_check_with_an_id_raises_nothing_and_needs_no_requester() {
    let sidecar = Sidecar::start();
    sidecar.check(&delete().resuming("no-such-id")).denied(Reason::ApprovalNotFound);
    assert!(sidecar.open_ids().is_empty());

    let id = sidecar.raise(&delete());
    let resumed = delete().resuming(&id).by_nobody();
    assert_eq!(sidecar.raise(&resumed), id);
    sidecar.record(approve(ALICE, &id)).recorded();
    sidecar.check(&resumed).spends(&id);
    sidecar.check(&resumed).denied(Reason::ApprovalUsed);
    assert!(sidecar.open_ids().is_empty());
}

#[test]
fn explain_raises_nothing_and_neither_it_nor_prepare_allows() {
    let sidecar = Sidecar::start();
    sidecar.check(&delete().in_mode(Mode::Explain)).is(Verdict::ApprovalRequired, Reason::AwaitingApproval);
    assert!(sidecar.open_ids().is_empty());

    let id = sidecar.raise_and_approve(&delete().in_mode(Mode::Prepare));
    for mode in [Mode::Prepare, Mode::Explain] {
        sidecar.check(&read().in_mode(mode)).is(Verdict::WouldAllow, Reason::ReadOnly);
        sidecar.check(&delete().by(BOB).in_mode(mode)).denied(Reason::RoleTooLow);
        sidecar.check(&delete().in_mode(mode)).is(Verdict::WouldAllow, Reason::Approved);
        sidecar.check(&delete().in_mode(mode).resuming(&id)).is(Verdict::WouldAllow, Reason::Approved);
    }
    sidecar.check(&delete()).spends(&id);
}

#[test]
fn racing_checks_raise_one_approval_and_spend_it_once() {
    let sidecar = Sidecar::start();
    for round in 0..8 {
        let raised = at_once(16, |_| sidecar.raise(&scale(round)));
        assert!(raised.iter().all(|id| *id == raised[0]), "{raised:?}");
        sidecar.record(approve(ALICE, &raised[0])).recorded();

        let calls = [scale(round), scale(round).resuming(&raised[0])];
        let verdicts = at_once(16, |thread| sidecar.check(&calls[thread % 2]).verdict());
        assert_eq!(verdicts.iter().filter(|&&verdict| verdict == Verdict::Allow).count(), 1);
    }
    assert_eq!(sidecar.events(&[EventKind::ApprovalUsed]).len(), 8);
}

#[test]
fn spending_rejecting_and_cancelling_at_once_has_one_winner() {
    let sidecar = Sidecar::start();
    for round in 0..15 {
        let id = sidecar.raise_and_approve(&scale(round));
        let won = at_once(3, |thread| match (thread + round) % 3 {
            0 => sidecar.check(&scale(round).resuming(&id)).verdict() == Verdict::Allow,
            1 => sidecar.record(reject(BOB, &id, "")).outcome() == Outcome::Recorded,
            _ => sidecar.client("agent").cancel(&id).unwrap().state() == ApprovalState::Cancelled,
        });
        assert_eq!(won.iter().filter(|&&won| won).count(), 1, "{won:?}");
    }
}

#[test]
fn an_unanswered_approval_expires_with_nobody_asking() {
    let sidecar = Sidecar::start_with("approvals: {pending_for: 1s}");
    let mut watch = sidecar.client("approver").watch(ApprovalFilter::default()).unwrap();
    let mut expiries = sidecar.client("admin").audit(following(&[EventKind::ApprovalExpired])).unwrap();
    let id = sidecar.raise(&delete());
    watch.shows(&id, ApprovalState::Pending);
    watch.shows(&id, ApprovalState::Expired);
    assert_eq!(expiries.event().approval_id, id);

    sidecar.record(approve(ALICE, &id)).refused(Reason::ApprovalExpired);
    sidecar.check(&delete().resuming(&id)).denied(Reason::ApprovalExpired);
    let next = sidecar.raise(&delete());
    assert_ne!(next, id);
    assert_eq!(expiries.event().approval_id, next, "the first expiry is recorded once");
}

#[test]
fn an_unspent_approval_expires_on_the_second_clock() {
    let sidecar = Sidecar::start_with("approvals: {valid_for: 1s}");
    let unanswered = sidecar.raise(&scale(1));
    let mut watch = sidecar.client("agent").watch(only(&sidecar.raise(&delete()))).unwrap();
    let id = sidecar.raise_and_approve(&delete());
    for state in [ApprovalState::Pending, ApprovalState::Approved, ApprovalState::Expired] {
        watch.shows(&id, state);
    }
    sidecar.check(&delete().resuming(&id)).denied(Reason::ApprovalExpired);
    assert_ne!(sidecar.raise(&delete()), id);
    assert_eq!(sidecar.state(&unanswered), ApprovalState::Pending);
}

#[test]
fn a_rejected_call_is_denied_in_the_persons_words() {
    let sidecar = Sidecar::start();
    let id = sidecar.raise(&delete());
    sidecar.record(reject(ALICE, &id, "wait for the backup")).recorded();
    for call in [delete(), delete().resuming(&id)] {
        assert_has(&sidecar.check(&call).denied(Reason::ApprovalRejected).message, "wait for the backup");
    }
    sidecar.client("agent").cancel(&id).unwrap();
    sidecar.check(&delete()).denied(Reason::ApprovalRejected);
}

#[test]
fn a_rejected_call_may_be_raised_again_after_rejected_for() {
    let sidecar = Sidecar::start_with("approvals: {rejected_for: 1s}");
    let id = sidecar.raise(&delete());
    sidecar.record(reject(ALICE, &id, "")).recorded();
    wait_until("the rejection to lapse", || sidecar.check(&delete()).reason() != Reason::ApprovalRejected);
    assert_ne!(sidecar.raise(&delete()), id);
    sidecar.check(&delete().resuming(&id)).denied(Reason::ApprovalRejected);
}

#[test]
fn max_pending_holds_for_each_requester_even_in_a_race() {
    let sidecar = Sidecar::start_with("approvals: {max_pending: 2}");
    let reasons = at_once(12, |n| sidecar.check(&scale(n).within(&n.to_string())).reason());
    assert_eq!(reasons.iter().filter(|&&reason| reason == Reason::TooManyPending).count(), 10);
    let open = sidecar.open_ids();
    assert_eq!(open.len(), 2);

    let n = reasons.iter().position(|&reason| reason == Reason::AwaitingApproval).unwrap();
    assert!(open.contains(&sidecar.raise(&scale(n).within(&n.to_string()))), "asking again raises nothing");
    sidecar.check(&read()).allowed();
    sidecar.check(&scale(1).by(BOB)).held();
    sidecar.check(&delete()).denied(Reason::TooManyPending);
    sidecar.record(reject(ALICE, &open[0], "")).recorded();
    sidecar.check(&delete()).held();
}

#[test]
fn resume_state_is_the_agents_alone_and_only_prepare_with_an_id_replaces_it() {
    let sidecar = Sidecar::start();
    let agent = sidecar.client("agent");
    let approver = sidecar.client("approver");
    let id = sidecar.raise(&delete().saving(b"\xff\x00first"));
    for call in [delete(), delete().resuming(&id), delete().resuming(&id).in_mode(Mode::Explain)] {
        sidecar.check(&call.saving("ignored"));
    }
    sidecar.check(&delete().in_mode(Mode::Prepare).saving("ignored"));
    sidecar.check(&scale(1).resuming(&id).in_mode(Mode::Prepare).saving("ignored")).denied(Reason::ApprovalMismatch);
    assert_eq!(agent.get(&id).unwrap().resume_state, b"\xff\x00first");

    sidecar.check(&delete().resuming(&id).in_mode(Mode::Prepare).saving("second")).held();
    let recorded = sidecar.record(approve(ALICE, &id)).recorded().approvals.remove(0);
    assert!(recorded.resume_state.is_empty());
    for (client, expected) in [(agent, "second"), (approver, ""), (sidecar.client("admin"), "")] {
        let listed = client.list(ListApprovalsRequest::default()).unwrap().approvals.remove(0);
        let watched = client.watch(only(&id)).unwrap().shows(&id, ApprovalState::Approved);
        for approval in [client.get(&id).unwrap(), listed, watched] {
            assert_eq!(approval.resume_state, expected.as_bytes());
        }
    }
}

#[test]
fn the_agent_cancels_open_approvals_and_leaves_closed_ones() {
    let sidecar = Sidecar::start();
    let agent = sidecar.client("agent");
    for (n, id) in [sidecar.raise(&scale(0)), sidecar.raise_and_approve(&scale(1))].iter().enumerate() {
        assert_eq!(agent.cancel(id).unwrap().state(), ApprovalState::Cancelled);
        assert_eq!(agent.cancel(id).unwrap().state(), ApprovalState::Cancelled);
        sidecar.record(approve(ALICE, id)).refused(Reason::ApprovalCancelled);
        sidecar.check(&scale(n).resuming(id)).denied(Reason::ApprovalCancelled);
        assert_ne!(&sidecar.raise(&scale(n)), id);
    }
    let used = sidecar.raise_and_approve(&delete());
    sidecar.check(&delete()).spends(&used);
    assert_eq!(agent.cancel(&used).unwrap().state(), ApprovalState::Used);
    fails(Code::NotFound, agent.cancel("no-such-id"));
    assert_eq!(sidecar.events(&[EventKind::ApprovalCancelled]).len(), 2);
}

#[test]
fn another_agents_approval_is_unknown() {
    let mut sidecar = Sidecar::start();
    let id = sidecar.raise_and_approve(&delete());
    sidecar.flag("--agent", "other").crash_and_restart();

    let agent = sidecar.client("agent");
    fails(Code::NotFound, agent.get(&id));
    fails(Code::NotFound, agent.cancel(&id));
    let filter = Some(ApprovalFilter { agent: "default".into(), ..Default::default() });
    assert!(agent.list(ListApprovalsRequest { filter, ..Default::default() }).unwrap().approvals.is_empty());
    assert!(sidecar.check(&delete().resuming(&id)).denied(Reason::ApprovalNotFound).approval.is_none());
    let own = sidecar.raise(&delete());
    agent.watch(ApprovalFilter::default()).unwrap().shows(&own, ApprovalState::Pending);
    assert_eq!(sidecar.open_ids(), [id.clone(), own], "an approver sees both");

    sidecar.flag("--agent", "default").crash_and_restart();
    sidecar.check(&delete()).spends(&id);
}
