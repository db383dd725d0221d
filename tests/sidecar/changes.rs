//! A person changes a held call.

use std::fs;

use crate::support::*;

const THREE: &str = r#"{"namespace":"web","replicas":3}"#;

impl Sidecar {
    /// Returns the changed call's approval.
    #[track_caller]
    fn change(&self, who: &str, id: &str, replicas: usize) -> Approval {
        self.record(change(who, id, json!({"replicas": replicas}))).recorded().approvals.remove(0)
    }
}

#[test]
fn the_agent_is_told_the_new_arguments_and_only_they_run_once() {
    let mut sidecar = Sidecar::start();
    let held = sidecar.raise(&scale(50).saving("state"));
    let changed = sidecar.change(ALICE, &held, 3);
    assert_eq!(
        (changed.state(), changed.args_json.as_str(), &changed.changed_from_id),
        (ApprovalState::Approved, THREE, &held)
    );
    sidecar.crash_and_restart();

    let answers = sidecar.client("agent").claim().unwrap().approvals;
    assert_eq!((ids(&answers), answers[0].changed_args_json.as_str()), (vec![held.clone()], THREE));
    assert_has(&answers[0].resume_prompt, THREE);
    assert_has(&answers[0].votes[0].message, r#"{"replicas":3}"#);
    assert_eq!(sidecar.approval(&held).changed_args_json, "");
    for old in [scale(50).resuming(&held), scale(50)] {
        let answer = sidecar.check(&old).denied(Reason::ApprovalChanged);
        assert_has(&answer.message, THREE);
        assert_eq!(answer.approval.unwrap().changed_to_id, changed.id);
    }
    sidecar.check(&scale(50).resuming(&changed.id)).denied(Reason::ApprovalMismatch);
    sidecar.check(&scale(3).resuming(&held)).denied(Reason::ApprovalMismatch);
    sidecar.record(approve(ALICE, &held)).refused(Reason::ApprovalChanged);
    sidecar.record(change(ALICE, &held, json!({"replicas": 4}))).refused(Reason::ApprovalChanged);

    sidecar.redeem(&sidecar.check(&scale(3)).spends(&changed.id).grant, &scale(3)).allowed();
    assert_eq!(sidecar.check(&scale(3)).held().repeats_id, changed.id);
    let requested = sidecar.audit(StreamAuditRequest { approval_id: changed.id, ..Default::default() }).remove(0);
    assert_eq!(
        (requested.kind(), requested.actor.as_str(), requested.args_json.as_str()),
        (EventKind::ApprovalRequested, ALICE, THREE)
    );
    assert_eq!(sidecar.events(&[EventKind::ApprovalChanged])[0].approval_id, held);
}

#[test]
fn a_change_that_the_policy_denies_leaves_the_held_call_as_it_was() {
    let sidecar = Sidecar::start_with(
        "rules: [{name: no, when: args.replicas == 0, effect: deny, message: never zero}, {name: trial, when: args.replicas == 9, effect: propose}]",
    );
    let id = sidecar.raise(&scale(5));
    let before = sidecar.approval(&id);
    let to = |who, replicas: usize| sidecar.record(change(who, &id, json!({"replicas": replicas})));
    assert_has(&to(ALICE, 0).refused(Reason::RuleDenied).message, "never zero");
    to(ALICE, 9).refused(Reason::ProposeOnly);
    to(CAROL, 3).refused(Reason::NotRequester);
    sidecar.record(reject(CAROL, &sidecar.raise(&scale(7)), "")).recorded();
    to(ALICE, 7).refused(Reason::ApprovalRejected);
    let freeze = sidecar.freeze(incident());
    to(ALICE, 3).refused(Reason::Frozen);
    sidecar.thaw(&freeze);
    sidecar.record(change(ALICE, "ap_0", json!({"replicas": 3}))).refused(Reason::ApprovalNotFound);
    for patch in [String::new(), "[1]".into(), "{".into(), json!({"note": "x".repeat(256 * KIB - 12)}).to_string()] {
        fails(Code::InvalidArgument, sidecar.client("approver").record(change(ALICE, &id, patch)));
    }
    assert_eq!((sidecar.approval(&id), sidecar.open_ids()), (before, vec![id]));
}

#[test]
fn no_vote_carries_over_and_the_changed_call_waits_for_its_own_quorum() {
    let sidecar = Sidecar::start_with(
        "rules:
  - {name: two, when: args.replicas > 1, effect: require_approval, quorum: {others: 1}}
  - {name: not-alone, when: args.replicas == 0, effect: require_approval, quorum: {requester: false, others: 1}}",
    );
    let held = sidecar.raise_and_approve(&scale(50));
    let changed = sidecar.change(BOB, &held, 3);
    assert_eq!(changed.waiting_for, [ALICE]);
    assert_eq!(sidecar.raise(&scale(3)), changed.id);
    sidecar.record(approve(ALICE, &changed.id)).recorded();
    assert_eq!(ids(&sidecar.client("agent").claim().unwrap().approvals), [held, changed.id.clone()]);
    sidecar.check(&scale(3)).spends(&changed.id);

    for (who, replicas) in [(BOB, 1), (ALICE, 0)] {
        let changed = sidecar.change(who, &sidecar.raise(&scale(60 + replicas)), replicas);
        assert_eq!((changed.state(), changed.votes.len()), (ApprovalState::Pending, 0));
    }
}

#[test]
fn it_is_judged_with_what_the_agent_declared() {
    let sidecar = Sidecar::start_with(
        "rules: [{name: ticket, unless: labels.ticket == 'CHG-1' && 'db' in agent_path, effect: deny}]",
    );
    let migrate = |version: usize| CheckToolRequest {
        labels: [("ticket".into(), "CHG-1".into()), ("api_key".into(), "correct-horse-battery".into())].into(),
        ..call("migrate").args(json!({"replicas": version})).declaring(Level::Destructive).via(&["db"])
    };
    let changed = sidecar.change(ALICE, &sidecar.raise(&migrate(1)), 2);
    sidecar.check(&migrate(2)).spends(&changed.id);
}

#[test]
fn it_holds_while_the_state_that_the_person_saw_stays_the_same() {
    let sidecar = Sidecar::start();
    for is_named in [false, true] {
        let within = |call: CheckToolRequest| call.within(&is_named.to_string());
        let changed = sidecar.change(ALICE, &sidecar.raise(&within(scale(50).previewing("2", "50"))), 3);
        assert_eq!(changed.preview, None);
        assert_ne!(sidecar.raise(&within(scale(3).previewing("7", "3"))), changed.id);
        sidecar
            .check(&within(scale(3).previewing("2", "3")).resuming(if is_named { &changed.id } else { "" }))
            .spends(&changed.id);
    }
}

#[test]
fn a_patch_merges_and_one_that_changes_nothing_approves() {
    let sidecar = Sidecar::start();
    let id = sidecar.raise(
        &scale(1).args(r#"{"id": 12345678901234567890123, "spec": {"a": 1, "b": 2}, "tags": [1, 2], "old": 1}"#),
    );
    let patch = r#"{"spec": {"b": 98765432109876543210987}, "tags": [3], "old": null, "new": {"x": null, "y": 1.0}}"#;
    assert_eq!(
        sidecar.record(change(ALICE, &id, patch)).recorded().approvals[0].args_json,
        r#"{"id":12345678901234567890123,"new":{"y":1},"spec":{"a":1,"b":98765432109876543210987},"tags":[3]}"#
    );
    let id = sidecar.raise(&scale(3));
    assert_eq!(sidecar.change(ALICE, &id, 3).id, id);
    sidecar.check(&scale(3)).spends(&id);
}

#[test]
fn a_call_that_is_already_waiting_takes_the_vote_and_racing_changes_make_one() {
    let sidecar = Sidecar::start();
    let [held, waiting, raced] = [50, 3, 60].map(|replicas| sidecar.raise(&scale(replicas)));
    assert_eq!(sidecar.change(ALICE, &held, 3).id, waiting);
    sidecar.check(&scale(3)).spends(&waiting);
    let outcomes = at_once(6, |index| sidecar.record(change(ALICE, &raced, json!({"replicas": 10 + index}))).outcome());
    assert_eq!(outcomes.iter().filter(|outcome| **outcome == Outcome::Recorded).count(), 1);
    assert_eq!(sidecar.open_ids().len(), 1);
}

#[test]
fn a_secret_that_a_person_sets_reaches_the_agent_and_not_the_journal() {
    const KEY: &str = "correct-horse-battery-staple";
    let sidecar = Sidecar::start();
    let id = sidecar.raise(&scale(1));
    let mut request = change(ALICE, &id, json!({"password": KEY}));
    if let Some(record_approval_request::Answer::Change(change)) = &mut request.answer {
        change.message = format!("use {KEY}");
    }
    assert!(sidecar.record(request).recorded().approvals[0].holds_secret);
    assert_has(&sidecar.check(&scale(1)).denied(Reason::ApprovalChanged).message, KEY);
    assert_lacks(&format!("{:?}{:?}", sidecar.approval(&id), sidecar.events(&[])), KEY);
    for segment in sidecar.segments() {
        assert_lacks(&fs::read_to_string(segment).unwrap(), KEY);
    }
}

#[test]
fn a_secret_that_only_a_label_gave_away_stays_out_of_the_journal() {
    const KEY: &str = "correct-horse-battery-staple";
    let sidecar = Sidecar::start();
    let login = |replicas: usize| CheckToolRequest {
        labels: [("api_key".into(), KEY.into())].into(),
        ..scale(1).args(json!({"login": KEY, "replicas": replicas}))
    };
    let changed = sidecar.change(ALICE, &sidecar.raise(&login(1)), 2);
    sidecar.check(&login(2)).spends(&changed.id);
    assert_lacks(&format!("{:?}{:?}", sidecar.approval(&changed.id), sidecar.events(&[])), KEY);
}

#[test]
fn a_rejection_of_the_same_arguments_stops_it_whatever_the_preview() {
    let sidecar = Sidecar::start();
    let previewed = |replicas: usize| scale(replicas).previewing("2", &replicas.to_string());
    let [three, fifty, sixty] = [3, 50, 60].map(|replicas| sidecar.raise(&previewed(replicas)));
    sidecar.record(reject(CAROL, &sidecar.raise(&previewed(4)), "")).recorded();
    sidecar.record(change(ALICE, &sixty, json!({"replicas": 4}))).refused(Reason::ApprovalRejected);
    sidecar.change(ALICE, &fifty, 3);
    sidecar.record(reject(CAROL, &three, "")).recorded();
    sidecar.check(&previewed(3)).denied(Reason::ApprovalRejected);
}

#[test]
fn the_host_hears_the_newest_word_and_is_not_sent_to_repeat_what_has_run() {
    let answers = |after: &dyn Fn(&Sidecar, &str)| {
        let sidecar = Sidecar::start();
        after(&sidecar, &sidecar.change(ALICE, &sidecar.raise(&scale(50)), 4).id);
        let answers = sidecar.client("agent").claim().unwrap().approvals.into_iter();
        answers.map(|answer| (answer.changed_args_json, answer.resume_prompt.is_empty())).collect::<Vec<_>>()
    };
    let no_prompt = (String::new(), true);
    assert_eq!(answers(&|sidecar, id| drop(sidecar.change(ALICE, id, 3))), [(THREE.to_owned(), false)]);
    assert_eq!(
        answers(&|sidecar, id| drop(sidecar.record(reject(BOB, id, "")))),
        [no_prompt.clone(), no_prompt.clone()]
    );
    assert_eq!(answers(&|sidecar, id| drop(sidecar.check(&scale(4)).spends(id))), [no_prompt]);
}

#[test]
fn one_that_may_run_unattended_leaves_no_approval_behind() {
    let sidecar = Sidecar::start_with(
        "rules:
  - {name: few, effect: unattended}
  - {name: many, when: args.replicas > 9, effect: require_approval, quorum: {others: 1}}",
    );
    let approved = sidecar.change(ALICE, &sidecar.raise(&scale(50)), 3);
    sidecar.check(&scale(3)).spends(&approved.id);
    let waiting = sidecar.change(BOB, &sidecar.raise(&scale(60)), 4);
    sidecar.check(&scale(4)).unattended();
    assert_eq!(sidecar.state(&waiting.id), ApprovalState::Cancelled);
}
