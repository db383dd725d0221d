//! Leased claims, by which one host resumes a conversation.

use std::time::Duration;

use tonic::Status;

use crate::support::*;

fn wanting(seconds: u64) -> ClaimAnswersRequest {
    ClaimAnswersRequest { lease: Duration::from_secs(seconds).try_into().ok(), ..Default::default() }
}

impl Sidecar {
    fn claim(&self, request: ClaimAnswersRequest) -> ClaimAnswersResponse {
        self.client("agent").call("ApprovalService/ClaimAnswers", request).unwrap()
    }

    fn renew(&self, claim: &ClaimAnswersResponse, seconds: u64) -> Result<RenewClaimResponse, Status> {
        let request = RenewClaimRequest { claim_id: claim.claim_id.clone(), lease: wanting(seconds).lease };
        self.client("agent").call("ApprovalService/RenewClaim", request)
    }

    fn finish(&self, claim: &ClaimAnswersResponse) -> Result<FinishClaimResponse, Status> {
        self.client("agent")
            .call("ApprovalService/FinishClaim", FinishClaimRequest { claim_id: claim.claim_id.clone() })
    }
}

#[test]
fn one_host_gets_a_conversations_answers_once_even_across_a_restart() {
    let mut sidecar = Sidecar::start_with("rules: [{name: trial, tools: [delete_volume], effect: propose}]");
    let [approved, rejected, later] = [1, 2, 3].map(|replicas| sidecar.raise(&scale(replicas).saving("state")));
    sidecar.allow(&scale(4));
    sidecar.record(approve(ALICE, &sidecar.check(&delete()).approval.unwrap().id)).recorded();
    assert_eq!(sidecar.claim(wanting(60)).claim_id, "");
    sidecar.record(decide(ALICE, &[(&approved, Choice::Approve), (&rejected, Choice::Reject)], "")).recorded();
    sidecar.crash_and_restart();

    let mut claims = at_once(8, |_| sidecar.claim(wanting(60)));
    claims.retain(|claim| !claim.claim_id.is_empty());
    let [claim] = &claims[..] else { panic!("{claims:?}") };
    assert_eq!((claim.conversation.as_str(), ids(&claim.approvals)), (THREAD, vec![approved.clone(), rejected]));
    assert!(claim.approvals.iter().all(|approval| approval.resume_state == b"state"));

    sidecar.record(approve(ALICE, &later)).recorded();
    sidecar.crash_and_restart();
    assert_eq!(sidecar.claim(wanting(60)).claim_id, "");
    sidecar.finish(claim).unwrap();
    fails(Code::FailedPrecondition, sidecar.finish(claim));
    assert_eq!(ids(&sidecar.claim(wanting(60)).approvals), [later]);
    assert!(sidecar.check(&scale(1)).spends(&approved).approval.unwrap().resumed);
}

#[test]
fn a_lapsed_claim_goes_to_the_next_host_and_a_renewed_one_does_not() {
    let sidecar = Sidecar::start();
    let [kept, dropped] = ["kept", "dropped"].map(|conversation| {
        sidecar.raise_and_approve(&scale(1).within(conversation));
        sidecar.claim(ClaimAnswersRequest { conversation_prefix: conversation.into(), ..wanting(1) })
    });
    sidecar.renew(&kept, 60).unwrap();
    let next =
        wait_for("the lease's end", || Some(sidecar.claim(wanting(60))).filter(|claim| !claim.claim_id.is_empty()));
    assert_eq!(next.approvals, dropped.approvals);
    fails(Code::FailedPrecondition, sidecar.renew(&dropped, 60));
    fails(Code::FailedPrecondition, sidecar.finish(&dropped));
    fails(Code::InvalidArgument, sidecar.renew(&next, 0));
    sidecar.finish(&next).unwrap();
    assert_eq!(sidecar.claim(wanting(60)).claim_id, "");
}

#[test]
fn a_claim_heeds_its_prefix_its_agent_and_what_is_still_pending() {
    let mut sidecar = Sidecar::start();
    sidecar.raise_and_approve(&scale(1));
    let pending = sidecar.raise(&scale(2));
    let whole = ClaimAnswersRequest { all_answered: true, ..wanting(60) };
    assert_eq!(sidecar.claim(whole.clone()).claim_id, "");
    sidecar.record(reject(ALICE, &pending, "")).recorded();
    assert_eq!(sidecar.claim(ClaimAnswersRequest { conversation_prefix: "other".into(), ..wanting(60) }).claim_id, "");
    sidecar.flag("--agent", "billing").crash_and_restart();
    assert_eq!(sidecar.claim(wanting(60)).claim_id, "");

    sidecar.flag("--agent", "default").crash_and_restart();
    let claim = sidecar.claim(whole);
    assert_eq!(claim.approvals.len(), 2);
    sidecar.flag("--agent", "billing").crash_and_restart();
    fails(Code::FailedPrecondition, sidecar.finish(&claim));
}

#[test]
fn the_oldest_answer_goes_first_even_behind_many_of_another_hosts() {
    let sidecar = Sidecar::start();
    let others = (0..70).map(|n| format!("theirs/{n}"));
    let raised: Vec<_> = others
        .chain(strings(&["ours/b", "ours", "ours/a"]))
        .map(|name| sidecar.raise(&scale(1).within(&name)))
        .collect();
    let votes: Vec<_> = raised.iter().map(|id| (id.as_str(), Choice::Approve)).collect();
    sidecar.record(decide(ALICE, &votes, "")).recorded();
    let claim = |prefix: &str| sidecar.claim(ClaimAnswersRequest { conversation_prefix: prefix.into(), ..wanting(60) });
    assert_eq!(claim("ours//").conversation, "");
    assert_eq!(["ours"; 4].map(|prefix| claim(prefix).conversation), ["ours/b", "ours", "ours/a", ""]);
    assert_eq!([""; 3].map(|prefix| claim(prefix).conversation), ["theirs/0", "theirs/1", "theirs/2"]);
}
