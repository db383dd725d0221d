//! Groups, quorums that name people, stand-ins, and a rule's own times.

use crate::support::*;

const DANA: &str = "dana@example.com";
const SAM: &str = "sam@example.com";

/// Dana, Sam and Bob are operators. Victor is a viewer.
fn policy(quorums: &[&str]) -> String {
    let rules = quorums
        .iter()
        .enumerate()
        .map(|(index, rest)| format!("{{name: r{index}, effect: require_approval, quorum: {rest}}}"));
    format!(
        "{}groups: {{sre: [{DANA}, {SAM}], dba: [{DANA}, {VICTOR}, {ALICE}], security: [{SAM}], oncall: {{file: oncall.txt}}}}\nrules: [{}]\n",
        POLICY,
        rules.collect::<Vec<_>>().join(", ")
    )
}

fn start(quorums: &[&str]) -> Sidecar {
    let mut sidecar = Sidecar::prepare(&policy(quorums));
    sidecar.write("oncall.txt", format!("{BOB}\n{SAM}\n{VICTOR}\n"));
    sidecar.launch();
    sidecar
}

fn seconds(from: Option<prost_types::Timestamp>, to: Option<prost_types::Timestamp>) -> i64 {
    to.unwrap().seconds - from.unwrap().seconds
}

#[test]
fn a_policys_groups_give_roles_and_reach_conditions() {
    let sidecar = Sidecar::start_with(&format!(
        "groups: {{sre: [{DANA}, {SAM}], dba: [{DANA}]}}\nrules: [{{name: dbas, unless: '\"dba\" in groups', effect: deny}}]"
    ));
    sidecar.check(&scale(1).by(SAM)).denied(Reason::RuleDenied);
    let call = scale(1).by(DANA);
    let id = sidecar.raise(&call);
    sidecar.record(approve(DANA, &id)).recorded();
    sidecar.redeem(&sidecar.check(&call).spends(&id).grant, &call).allowed();
}

#[test]
fn only_those_named_count_and_each_rule_is_met() {
    let sidecar =
        start(&["{others: 1, from: ['group:dba']}", "{others: 1, from: ['group:security', carol@example.com]}"]);
    let id = sidecar.raise(&scale(1));
    let people = || {
        let approval = sidecar.approval(&id);
        (approval.waiting_for.len(), approval.may_answer)
    };
    assert_eq!(people(), (3, strings(&[ALICE, CAROL, DANA, SAM])));
    assert!(sidecar.client("agent").get(&id).unwrap().may_answer.is_empty());
    assert_has(&sidecar.record(approve(BOB, &id)).refused(Reason::NotNamed).message, "1 of group:dba");
    sidecar.record(approve(VICTOR, &id)).refused(Reason::RoleTooLow);
    // Alice is a DBA, and still the requester.
    sidecar.record(approve(ALICE, &id)).recorded();
    sidecar.record(approve(SAM, &id)).recorded();
    assert_eq!(people(), (1, strings(&[DANA])));
    sidecar.record(approve(CAROL, &id)).recorded();
    assert_eq!(sidecar.check(&scale(1)).held().waiting_for, ["1 of group:dba with at least the operator role"]);

    // A frontend may vouch for a group too.
    sidecar.record(RecordApprovalRequest { groups: strings(&["dba"]), ..approve(BOB, &id) }).recorded();
    sidecar.redeem(&sidecar.check(&scale(1)).spends(&id).grant, &scale(1)).allowed();
}

#[test]
fn a_crowd_cannot_keep_out_the_vote_that_is_needed() {
    let sidecar = start(&["{others: 1}", "{others: 1, from: ['group:dba']}"]);
    let id = sidecar.raise_and_approve(&scale(1));
    for number in 0..40 {
        sidecar
            .record(RecordApprovalRequest { groups: strings(&["sre"]), ..approve(&format!("u{number}"), &id) })
            .recorded();
    }
    sidecar.check(&scale(1)).held();
    sidecar.record(approve(DANA, &id)).recorded();
    sidecar.check(&scale(1)).spends(&id);
}

#[test]
fn an_approval_given_under_other_names_is_not_spent() {
    let sidecar = start(&["{others: 1, from: ['group:sre']}"]);
    let id = sidecar.raise_and_approve(&scale(1));
    sidecar.record(approve(SAM, &id)).recorded();
    sidecar.reload(&policy(&["{others: 1, from: ['group:dba']}"]));
    assert_ne!(sidecar.raise(&scale(1)), id);
}

#[test]
fn a_vote_counts_only_while_its_voter_is_in_the_group() {
    // Bob's vote goes on counting for the first rule.
    let sidecar = start(&["{others: 1}", "{others: 1, from: ['group:oncall']}"]);
    let [spent, approved] = [1, 2].map(|replicas| sidecar.raise_and_approve(&scale(replicas)));
    sidecar.record(decide(BOB, &[(&spent, Choice::Approve), (&approved, Choice::Approve)], "")).recorded();
    let grant = sidecar.check(&scale(1)).spends(&spent).grant;
    sidecar.reload_by(|| sidecar.write("oncall.txt", SAM));
    sidecar.redeem(&grant, &scale(1)).denied(Reason::RoleTooLow);
    assert_eq!(sidecar.raise(&scale(2)), approved);
    assert_eq!(sidecar.approval(&approved).may_answer, [SAM]);

    sidecar.reload_by(|| sidecar.write("oncall.txt", BOB));
    sidecar.record(approve(BOB, &approved)).recorded();
    sidecar.check(&scale(2)).spends(&approved);
}

#[test]
fn a_stand_in_needs_the_tools_role_and_is_not_one_of_the_others_too() {
    let sidecar = start(&["{others: 1, role: viewer, instead: ['group:oncall']}"]);
    let id = sidecar.raise(&scale(1));
    for who in [VICTOR, DANA] {
        sidecar.record(approve(who, &id)).recorded();
    }
    assert_eq!(sidecar.check(&scale(1)).held().waiting_for, ["alice@example.com or group:oncall"]);

    let id = sidecar.raise(&scale(2));
    sidecar.record(approve(BOB, &id)).recorded();
    sidecar.check(&scale(2)).held();
    sidecar.record(approve(VICTOR, &id)).recorded();
    let grant = sidecar.check(&scale(2)).spends(&id).grant;
    assert_eq!(sidecar.redeem(&grant, &scale(2)).allowed().approvers, [BOB, VICTOR]);
}

#[test]
fn nobody_steps_in_unless_every_rule_lets_them() {
    let sidecar = start(&["{instead: ['group:oncall']}", "{instead: ['group:sre']}", "{}, when: args.replicas == 2"]);
    let id = sidecar.raise(&scale(2));
    sidecar.record(approve(SAM, &id)).refused(Reason::NotRequester);
    let id = sidecar.raise(&scale(1));
    sidecar.record(approve(BOB, &id)).refused(Reason::NotRequester);
    sidecar.record(approve(SAM, &id)).recorded();
    sidecar.check(&scale(1)).spends(&id);
}

#[test]
fn nobody_steps_in_early_and_the_call_waits_for_them() {
    let sidecar = start(&["{instead: ['group:oncall'], after: 10m}", "{instead: ['group:oncall']}"]);
    let held = sidecar.check(&scale(1)).held();
    assert_eq!([held.step_in_time, held.expire_time].map(|time| seconds(held.create_time, time)), [600, 900]);
    assert_has(
        &sidecar.record(approve(BOB, &held.id)).refused(Reason::NotRequester).message,
        "Nobody can step in before",
    );
    let approval = sidecar.approval(&held.id);
    assert_eq!((approval.waiting_for, approval.may_answer), (strings(&[ALICE]), strings(&[ALICE])));
}

#[test]
fn a_change_keeps_the_wait_only_for_the_same_stand_ins() {
    let sidecar = start(&[
        "{instead: ['group:oncall'], after: 10m}, when: args.replicas < 5",
        "{instead: ['group:oncall'], after: 20m}, when: args.replicas >= 5",
    ]);
    for (replicas, is_kept) in [(2, true), (7, false)] {
        let held = sidecar.check(&scale(1).within(&replicas.to_string())).held();
        let to = change(ALICE, &held.id, json!({"replicas": replicas}));
        let changed = sidecar.record(to).recorded().approvals.remove(0);
        let start = if is_kept { held.create_time } else { changed.create_time }.unwrap();
        assert_eq!(changed.step_in_time.unwrap().nanos, start.nanos);
    }
}

#[test]
fn stand_ins_are_told_when_their_time_comes() {
    let rules = format!("rules: [{{name: r, effect: require_approval, quorum: {{instead: [{BOB}], after: 300ms}}}}]");
    let (sidecar, key) = Sidecar::with_issuer("", &rules);
    let bob = sidecar.bearer(&key.for_person(json!({"sub": BOB})));
    let mut watch = bob.watch(ApprovalFilter::default()).unwrap();
    let id = sidecar.raise(&scale(1));
    let told = watch.shows(&id, ApprovalState::Pending);
    assert_eq!((told.may_step_in, told.may_answer), (true, strings(&[ALICE, BOB])));
    bob.record(approve("", &id)).unwrap().recorded();
    sidecar.check(&scale(1)).spends(&id);
    assert_eq!(sidecar.events(&[EventKind::ApprovalReminded]).len(), 1);
}

#[test]
fn the_shortest_of_the_times_that_rules_set_applies() {
    let sidecar =
        start(&["{}, pending_for: 12h, valid_for: 1h", "{}, pending_for: 2h, when: args.replicas == 2", "{}"]);
    for (replicas, pending_for) in [(1, 12 * 3600), (2, 2 * 3600)] {
        let held = sidecar.check(&scale(replicas)).held();
        assert_eq!(seconds(held.create_time, held.expire_time), pending_for);
        let approved = sidecar.record(approve(ALICE, &held.id)).recorded().approvals.remove(0);
        assert_eq!(seconds(approved.votes[0].time, approved.expire_time), 3600);
    }
}

#[test]
fn reminders_come_while_a_call_is_pending() {
    let mut sidecar = start(&["{}, remind_every: 1s"]);
    let approved = sidecar.raise_and_approve(&scale(1));
    let after_approval = sidecar.approval(&approved).reminders;
    let id = sidecar.raise(&scale(2));
    sidecar.crash_and_restart();
    let mut watch = sidecar.client("approver").watch(only(&id)).unwrap();
    let first = watch.shows(&id, ApprovalState::Pending).reminders;
    assert_eq!(watch.shows(&id, ApprovalState::Pending).reminders, first + 1);
    assert_eq!(sidecar.approval(&approved).reminders, after_approval);
}

#[test]
fn a_services_place_is_filled_for_each_rule_that_needs_the_requester() {
    let quorums = [
        "{role: admin}",
        "{requester: false, others: 1, role: viewer, from: ['group:dba']}",
        "{others: 1, from: ['group:sre']}",
    ];
    let sidecar = start(&quorums);
    sidecar.reload(&policy(&quorums).replace("admin: [", "admin: ['service:triage', "));
    let waiting_for = [
        "1 other person with at least the admin role",
        "1 of group:dba with at least the viewer role",
        "2 of group:sre with at least the operator role",
    ];
    assert_eq!(sidecar.check(&scale(1).by("service:triage")).held().waiting_for, waiting_for);
}
