//! A rejection reaches the agent, and the next person who is asked.

use crate::support::*;

fn with_a_rejection() -> (Sidecar, String) {
    let sidecar = Sidecar::start_with("approvals: {rejected_for: 0s}");
    let id = sidecar.raise(&scale(1));
    sidecar.record(reject(CAROL, &id, "not during the sale")).recorded();
    (sidecar, id)
}

#[test]
fn the_agent_hears_it_once_however_late_and_later_cards_show_it_until_the_call_runs() {
    let (mut sidecar, _) = with_a_rejection();
    sidecar.crash_and_restart();
    sidecar.check(&scale(1).in_mode(Mode::Explain)).denied(Reason::ApprovalRejected);
    assert_has(&sidecar.check(&scale(1)).denied(Reason::ApprovalRejected).message, "not during the sale");
    sidecar.crash_and_restart();
    for _ in 0..2 {
        let again = sidecar.check(&scale(1)).held();
        let vote = again.earlier_rejection.unwrap();
        assert_eq!((vote.subject.as_str(), vote.message.as_str()), (CAROL, "not during the sale"));
        sidecar.client("agent").cancel(&again.id).unwrap();
    }
    assert_eq!(sidecar.check(&scale(2)).held().earlier_rejection, None);
    sidecar.allow(&scale(1));
    assert_eq!(sidecar.check(&scale(1)).held().earlier_rejection, None);
}

#[test]
fn preparing_leaves_it_for_the_check_that_follows() {
    let (sidecar, _) = with_a_rejection();
    sidecar.check(&scale(1).in_mode(Mode::Prepare)).denied(Reason::ApprovalRejected);
    sidecar.check(&scale(1)).denied(Reason::ApprovalRejected);
    sidecar.check(&scale(1)).held();
}

#[test]
fn a_host_that_resumed_has_heard_it() {
    let (sidecar, id) = with_a_rejection();
    sidecar.check(&scale(2).resuming(&id)).denied(Reason::ApprovalMismatch);
    sidecar.check(&scale(1).in_mode(Mode::Explain)).denied(Reason::ApprovalRejected);
    sidecar.check(&scale(1).resuming(&id)).denied(Reason::ApprovalRejected);
    sidecar.check(&scale(1)).held();

    let (sidecar, _) = with_a_rejection();
    let agent = sidecar.client("agent");
    let request = FinishClaimRequest { claim_id: agent.claim().unwrap().claim_id };
    agent.call::<_, FinishClaimResponse>("ApprovalService/FinishClaim", request).unwrap();
    sidecar.check(&scale(1)).held();
}
