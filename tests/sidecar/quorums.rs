//! Who must approve.

use crate::support::*;

fn needing(quorum: &str) -> String {
    format!("rules: [{{name: q, effect: require_approval, quorum: {{{quorum}}}}}]")
}

#[test]
fn the_requester_and_two_others_in_any_order_across_a_restart() {
    let mut sidecar = Sidecar::start_with(&needing("others: 2"));
    let held = sidecar.check(&scale(1));
    assert_eq!(held.rule, "q");
    let id = held.held().id;
    sidecar.record(approve(VICTOR, &id)).refused(Reason::RoleTooLow);
    for who in [BOB, "BOB@example.com", CAROL] {
        sidecar.record(approve(who, &id)).recorded();
        assert_eq!(sidecar.raise(&scale(1)), id);
    }
    sidecar.crash_and_restart();
    sidecar.record(approve(ALICE, &id)).recorded();
    assert_eq!(claims_of(&sidecar.check(&scale(1)).spends(&id).grant)["approvers"], json!([BOB, CAROL, ALICE]));
}

#[test]
fn others_alone_by_role() {
    let sidecar = Sidecar::start_with(&needing("requester: false, others: 1, role: admin"));
    let id = sidecar.raise(&scale(1));
    sidecar.record(approve(ALICE, &id)).refused(Reason::SelfApproval);
    sidecar.record(reply(BOB, "approve")).refused(Reason::RoleTooLow);
    sidecar.record(reply(CAROL, "approve")).recorded();
    sidecar.check(&scale(1)).spends(&id);
}

#[test]
fn matching_quorums_merge_to_the_strictest_of_each_field() {
    let sidecar = Sidecar::start_with(
        "rules:
  - {name: a, effect: require_approval, quorum: {requester: false, others: 2, role: viewer}}
  - {name: b, effect: require_approval, when: args.replicas > 1, quorum: {others: 1, role: admin}}
  - {name: c, effect: require_approval, when: args.replicas == 0}",
    );
    let quorum = |replicas| sidecar.check(&scale(replicas)).held().quorum.map(|q| (q.requester, q.others, q.role()));
    assert_eq!(quorum(1), Some((false, 2, Role::Viewer)));
    assert_eq!(quorum(2), Some((true, 2, Role::Admin)));
    assert_eq!(quorum(0), Some((true, 2, Role::Operator)));
}

#[test]
fn an_approval_given_under_a_looser_quorum_is_not_spent() {
    let sidecar = Sidecar::start();
    let id = sidecar.raise_and_approve(&scale(1));
    sidecar.reload(&format!("{POLICY}{}", needing("others: 1")));
    assert_has(&sidecar.check(&scale(1).resuming(&id)).denied(Reason::ApprovalMismatch).message, "quorum");
    assert_ne!(sidecar.raise(&scale(1)), id);
    sidecar.reload(POLICY);
    sidecar.check(&scale(1)).spends(&id);
}

#[test]
fn a_services_place_goes_to_one_more_person() {
    let mut sidecar = Sidecar::prepare(
        &(POLICY.replace("admin: [", "admin: ['service:triage', 'service:other', ") + &needing("others: 1")),
    );
    sidecar.launch();
    let call = delete().by("service:triage");
    let id = sidecar.raise(&call);
    sidecar.record(approve("service:triage", &id)).refused(Reason::SelfApproval);
    sidecar.record(approve("service:other", &id)).refused(Reason::RoleTooLow);
    sidecar.record(approve(ALICE, &id)).recorded();
    sidecar.check(&call).held();
    sidecar.record(approve(CAROL, &id)).recorded();
    sidecar.check(&call).spends(&id);
}

#[test]
fn a_rule_can_hold_a_read_and_one_that_fails_denies() {
    let sidecar = Sidecar::start_with("rules: [{name: q, effect: require_approval, when: args.all}]");
    sidecar.check(&read().args(json!({"all": false}))).allowed();
    sidecar.check(&read()).denied(Reason::RuleError);
    let wide = read().args(json!({"all": true}));
    sidecar.check(&wide.clone().by_nobody()).denied(Reason::UnknownRequester);
    sidecar.redeem(&sidecar.allow(&wide).grant, &wide).allowed();
}

/// Carol becomes a viewer.
fn demote_carol(sidecar: &Sidecar, rules: &str) {
    sidecar.reload(&format!("{}{rules}", POLICY.replace(", carol@example.com", "")));
}

fn voters(approval: &Approval) -> Vec<&str> {
    approval.votes.iter().map(|vote| vote.subject.as_str()).collect()
}

#[test]
fn a_vote_counts_only_while_its_voter_has_the_role() {
    let rules = needing("others: 1");
    let sidecar = Sidecar::start_with(&rules);
    let [approved, half] = [1, 2].map(|replicas| sidecar.raise(&scale(replicas)));
    for (who, id) in [(CAROL, &approved), (ALICE, &approved), (CAROL, &half)] {
        sidecar.record(approve(who, id)).recorded();
    }
    demote_carol(&sidecar, &rules);

    sidecar.check(&scale(1).in_mode(Mode::Explain)).held();
    assert_eq!(sidecar.state(&approved), ApprovalState::Approved);
    let held = sidecar.check(&scale(1)).held();
    assert_eq!(
        (held.id.as_str(), held.state(), voters(&held)),
        (approved.as_str(), ApprovalState::Pending, vec![ALICE])
    );
    sidecar.record(approve(BOB, &approved)).recorded();
    assert_eq!(claims_of(&sidecar.check(&scale(1)).spends(&approved).grant)["approvers"], json!([ALICE, BOB]));

    let after_alice = sidecar.record(approve(ALICE, &half)).recorded().approvals.remove(0);
    assert_eq!((after_alice.state(), voters(&after_alice)), (ApprovalState::Pending, vec![ALICE]));
    let withdrawn = sidecar.events(&[EventKind::DecisionRefused]);
    assert_eq!(withdrawn.iter().map(|event| event.actor.as_str()).collect::<Vec<_>>(), [CAROL; 2]);
}

#[test]
fn a_grants_votes_are_judged_again_when_it_is_redeemed() {
    let rules = needing("others: 1");
    let sidecar = Sidecar::start_with(&rules);
    let grant = |call: &CheckToolRequest, people: &[&str]| {
        let id = sidecar.raise(call);
        for who in people {
            let groups = strings(if *who == VICTOR { &["sre", "other"] } else { &[] });
            sidecar.record(RecordApprovalRequest { groups, ..approve(who, &id) }).recorded();
        }
        sidecar.check(call).spends(&id).grant
    };
    let needs_carol = grant(&scale(1), &[ALICE, CAROL]);
    let carols_own = grant(&scale(2).by(CAROL), &[CAROL, BOB]);
    let has_one_to_spare = grant(&scale(3), &[ALICE, CAROL, VICTOR]);
    let by_group = grant(&scale(4), &[ALICE, VICTOR]);
    demote_carol(&sidecar, &rules);
    sidecar.redeem(&needs_carol, &scale(1)).denied(Reason::RoleTooLow);
    sidecar.redeem(&carols_own, &scale(2)).denied(Reason::RoleTooLow);
    assert_eq!(sidecar.redeem(&has_one_to_spare, &scale(3)).allowed().approvers, [ALICE, VICTOR]);

    sidecar.reload(&format!("{}{rules}", POLICY.replace("group:sre", "group:dba")));
    sidecar.redeem(&by_group, &scale(4)).denied(Reason::RoleTooLow);
    sidecar.redeem(&needs_carol, &scale(1)).allowed();
}
