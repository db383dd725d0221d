//! Assertions on answers. Each passes on what a test may want to look at next.

use tonic::Status;

use super::*;

impl CheckToolResponse {
    #[track_caller]
    pub fn is(self, verdict: Verdict, reason: Reason) -> Self {
        assert_eq!((self.verdict(), self.reason()), (verdict, reason), "{}", self.message);
        self
    }

    /// Allowed as a plain read.
    #[track_caller]
    pub fn allowed(self) -> Self {
        self.is(Verdict::Allow, Reason::ReadOnly)
    }

    /// Allowed by spending that approval.
    #[track_caller]
    pub fn spends(self, id: &str) -> Self {
        let response = self.is(Verdict::Allow, Reason::Approved);
        let approval = response.approval.as_ref().unwrap();
        assert_eq!((approval.id.as_str(), approval.state()), (id, ApprovalState::Used));
        response
    }

    #[track_caller]
    pub fn denied(self, reason: Reason) -> Self {
        self.is(Verdict::Deny, reason)
    }

    #[track_caller]
    pub fn unattended(self) -> Self {
        self.is(Verdict::Allow, Reason::Unattended)
    }

    /// Allowed because these approvals stand.
    #[track_caller]
    pub fn covered_by(self, ids: &[&str]) -> Self {
        let response = self.is(Verdict::Allow, Reason::StandingApproval);
        assert_eq!(response.standing_approval_ids, ids);
        response
    }

    #[track_caller]
    pub fn held(self) -> Approval {
        *self.is(Verdict::ApprovalRequired, Reason::AwaitingApproval).approval.unwrap()
    }
}

impl RedeemGrantResponse {
    #[track_caller]
    pub fn allowed(self) -> Self {
        assert_eq!(self.verdict(), Verdict::Allow, "{}", self.message);
        self
    }

    #[track_caller]
    pub fn denied(self, reason: Reason) -> Self {
        assert_eq!((self.verdict(), self.reason()), (Verdict::Deny, reason), "{}", self.message);
        self
    }
}

impl RecordApprovalResponse {
    #[track_caller]
    pub fn recorded(self) -> Self {
        assert_eq!(self.outcome(), Outcome::Recorded, "{:?}: {}", self.reason(), self.message);
        self
    }

    #[track_caller]
    pub fn refused(self, reason: Reason) -> Self {
        assert_eq!((self.outcome(), self.reason()), (Outcome::Refused, reason), "{}", self.message);
        self
    }
}

/// Asserts that an RPC failed with this code, and returns the error's message.
#[track_caller]
pub fn fails<T>(code: Code, result: Result<T, Status>) -> String {
    let Err(status) = result else { panic!("expected {code:?}, but the call succeeded") };
    assert_eq!(status.code(), code, "{}", status.message());
    status.message().to_owned()
}

pub fn ids(approvals: &[Approval]) -> Vec<String> {
    approvals.iter().map(|approval| approval.id.clone()).collect()
}

/// Asserts that these events are whole chains: each numbered from 1, and each event naming the hash of the one before.
#[track_caller]
pub fn assert_unbroken(events: &[AuditEvent]) {
    let mut ends = std::collections::HashMap::new();
    for event in events {
        let (sequence, hash) =
            ends.insert(&event.chain, (event.sequence, event.hash.clone())).unwrap_or((0, "0".repeat(64)));
        assert_eq!((event.sequence, &event.previous_hash, event.hash.len()), (sequence + 1, &hash, 64));
    }
    // A fleet's transactions have a chain of their own.
    assert_eq!(ends.len(), if in_a_fleet() { 2 } else { 1 });
}

/// Asserts that a check was refused for want of storage: by its status, where even the denial could not be recorded.
#[track_caller]
pub fn assert_unavailable(result: Result<CheckToolResponse, Status>) {
    match result {
        Ok(answer) => drop(answer.denied(Reason::StoreUnavailable)),
        Err(status) => assert_eq!(status.code(), Code::Unavailable, "{}", status.message()),
    }
}
