//! Earned autonomy: `propose`, `unattended` and `limit`.

use std::time::Duration;

use crate::support::*;

const ALONE: &str = "rules:\n  - {name: alone, effect: unattended, when: args.namespace == 'web'}\n";

#[test]
fn a_proposal_records_opinions_and_never_runs() {
    let sidecar = Sidecar::start_with("rules: [{name: trial, effect: propose}]");
    let proposal = sidecar.check(&scale(1)).denied(Reason::ProposeOnly).approval.unwrap();
    assert!(proposal.propose_only);
    let approved = sidecar.record(approve(ALICE, &proposal.id)).recorded();
    assert_has(&approved.message, "will not run");
    assert_eq!(approved.approvals[0].resume_prompt, "");
    for call in [scale(1), scale(1).resuming(&proposal.id), scale(1).in_mode(Mode::Prepare), read()] {
        assert_eq!(sidecar.check(&call).denied(Reason::ProposeOnly).grant, "");
    }
    sidecar.reload(POLICY);
    sidecar.check(&scale(1).resuming(&proposal.id)).denied(Reason::ApprovalMismatch);
    assert_ne!(sidecar.allow(&scale(1)).approval.unwrap().id, proposal.id);
}

#[test]
fn unattended_covers_only_listed_confirm_tools_that_match() {
    let sidecar = Sidecar::start_with(ALONE);
    let allowed = sidecar.check(&scale(1)).unattended();
    assert_eq!((allowed.rule.as_str(), &claims_of(&allowed.grant)["approvers"]), ("alone", &json!([])));
    assert_eq!(sidecar.check(&scale(1).in_mode(Mode::Explain)).is(Verdict::WouldAllow, Reason::Unattended).grant, "");

    let web = json!({"namespace": "web"});
    for call in [
        scale(1).args(json!({"namespace": "payments"})),
        scale(1).args("{}"),
        scale(1).declaring(Level::Destructive),
        delete(),
        call("unlisted").args(&web).declaring(Level::Confirm),
        read().args(&web).declaring(Level::Confirm),
    ] {
        sidecar.check(&call).held();
    }
    sidecar.check(&scale(1).by(VICTOR)).denied(Reason::RoleTooLow);
    sidecar.check(&scale(1).capped(Autonomy::L2)).denied(Reason::AutonomyTooLow);
    sidecar.check(&scale(1).resuming("ap_unknown")).denied(Reason::ApprovalNotFound);
}

#[test]
fn deny_beats_propose_beats_approval_beats_unattended() {
    let rules = [("deny", 3), ("propose", 2), ("require_approval", 1), ("unattended", 0)];
    for names in [["a", "b", "c", "d"], ["d", "c", "b", "a"]] {
        let rule =
            |((effect, from), name)| format!("  - {{name: {name}, effect: {effect}, when: args.replicas >= {from}}}\n");
        let sidecar =
            Sidecar::start_with(&format!("rules:\n{}", rules.into_iter().zip(names).map(rule).collect::<String>()));
        let reasons = [0, 1, 2, 3].map(|replicas| sidecar.check(&scale(replicas)).reason());
        assert_eq!(reasons, [Reason::Unattended, Reason::AwaitingApproval, Reason::ProposeOnly, Reason::RuleDenied]);
    }
}

#[test]
fn a_limit_stops_a_storm_and_holds_across_restarts() {
    let mut sidecar =
        Sidecar::start_with(&format!("{ALONE}  - {{name: storm, effect: limit, limit: {{calls: 3, per: 1h}}}}"));
    sidecar.check(&scale(1).in_mode(Mode::Prepare)).is(Verdict::WouldAllow, Reason::Unattended);
    sidecar.check(&read()).allowed();
    let answers = at_once(16, |index| sidecar.check(&scale(index).by([ALICE, BOB][index % 2])));
    assert_eq!(answers.iter().filter(|answer| answer.verdict() == Verdict::Allow).count(), 3);

    sidecar.lose_replica();
    let limited = sidecar.check(&scale(1)).denied(Reason::RateLimited);
    assert_eq!(limited.rule, "storm");
    assert!((3000..=3600).contains(&limited.retry_after.unwrap().seconds));
    assert!(sidecar.check(&delete()).denied(Reason::RateLimited).approval.is_none());
    sidecar.check(&read()).allowed();
}

#[test]
fn a_limit_by_requester_slides_and_spends_no_approval_that_it_stops() {
    let sidecar =
        Sidecar::start_with("rules: [{name: slow, effect: limit, limit: {calls: 1, per: 3s, by: requester}}]");
    let [first, second] = [1, 2].map(|replicas| sidecar.raise_and_approve(&scale(replicas)));
    sidecar.check(&scale(1)).spends(&first);
    let wait = sidecar.check(&scale(2)).denied(Reason::RateLimited).retry_after.unwrap();
    sidecar.check(&scale(2).by(BOB)).held();
    std::thread::sleep(Duration::try_from(wait).unwrap());
    sidecar.check(&scale(2)).spends(&second);
}

#[test]
fn a_limit_that_fails_denies_writes_and_leaves_reads_alone() {
    let sidecar = Sidecar::start_with("rules: [{name: l, effect: limit, when: args.big, limit: {calls: 1, per: 1h}}]");
    sidecar.check(&read()).allowed();
    sidecar.check(&scale(1)).denied(Reason::RuleError);
    sidecar.check(&scale(1).args(json!({"big": true}))).held();
}

#[test]
fn raising_and_cancelling_cannot_go_on_without_bound() {
    let sidecar = Sidecar::start_with("approvals: {max_raised: 1MiB}");
    let large = |n: usize| scale(n).saving(vec![0; 300 * KIB]);
    let waiting = sidecar.raise(&large(0));
    for n in 1..3 {
        sidecar.client("agent").cancel(&sidecar.raise(&large(n))).unwrap();
    }
    let refused = sidecar.check(&large(3)).denied(Reason::RateLimited);
    assert_has(&refused.message, "approvals.max_raised");
    assert!((1..600).contains(&refused.retry_after.unwrap().seconds));
    sidecar.check(&large(0).resuming(&waiting).in_mode(Mode::Prepare)).denied(Reason::RateLimited);
    assert_eq!(sidecar.raise(&large(0)), waiting);
    sidecar.allow(&scale(4));
}
