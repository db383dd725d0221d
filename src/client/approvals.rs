//! Checking a call, and looking at approvals: one, all of them, or until one is answered.

use std::time::Duration;

use sayso_core::approval;
use tonic::Code;

use super::{Client, Failure};
use crate::proto::{
    Approval, ApprovalFilter, ApprovalState, CheckToolRequest, CheckToolResponse, GetApprovalRequest,
    ListApprovalsRequest, ListStandingApprovalsRequest, StandingApproval, Verdict, WatchApprovalsRequest,
};

/// How long a client remembers a closed approval: as long as the sidecar does, and an hour more as a margin.
pub const REMEMBER_APPROVALS_FOR: Duration =
    Duration::from_secs(approval::Approval::KEPT_FOR.num_seconds().unsigned_abs() + 3600);
const RECONNECT_PAUSE: Duration = Duration::from_millis(250);

impl Failure {
    /// Whether the same call may work once the sidecar is back.
    pub fn is_transient(&self) -> bool {
        matches!(
            self.code,
            Code::Unavailable
                | Code::Unknown
                | Code::Cancelled
                | Code::Internal
                | Code::DeadlineExceeded
                | Code::Aborted
        )
    }
}

impl CheckToolResponse {
    /// The approval that the call waits for.
    pub fn held(&self) -> Option<&Approval> {
        self.approval.as_deref().filter(|_| self.verdict() == Verdict::ApprovalRequired)
    }
}

impl Client {
    pub async fn check(&self, request: CheckToolRequest) -> Result<CheckToolResponse, Failure> {
        self.call(self.gate().check_tool(request)).await
    }

    pub async fn approval(&self, id: &str) -> Result<Option<Approval>, Failure> {
        match self.call(self.approvals().get_approval(GetApprovalRequest { approval_id: id.to_owned() })).await {
            Err(failure) if failure.code == Code::NotFound => Ok(None),
            answer => Ok(answer?.approval),
        }
    }

    /// Hands `each` the approvals on every page of a listing.
    pub async fn for_each_approval(
        &self,
        filter: ApprovalFilter,
        states: &[i32],
        mut each: impl FnMut(Approval),
    ) -> Result<(), Failure> {
        let mut request = ListApprovalsRequest { filter: Some(filter), states: states.to_vec(), ..Default::default() };
        loop {
            let page = self.call(self.approvals().list_approvals(request.clone())).await?;
            page.approvals.into_iter().for_each(&mut each);
            if page.next_page_token.is_empty() {
                return Ok(());
            }
            request.page_token = page.next_page_token;
        }
    }

    /// Returns the standing approvals on every page of a listing.
    pub async fn standing_approvals(&self, filter: ApprovalFilter) -> Result<Vec<StandingApproval>, Failure> {
        let mut request = ListStandingApprovalsRequest { filter: Some(filter), ..Default::default() };
        let mut all = Vec::new();
        loop {
            let page = self.call(self.approvals().list_standing_approvals(request.clone())).await?;
            all.extend(page.standing_approvals);
            if page.next_page_token.is_empty() {
                return Ok(all);
            }
            request.page_token = page.next_page_token;
        }
    }

    /// Returns once the approval is no longer pending. Like the approval, the wait outlives a restart.
    pub async fn wait_for_answer(&self, id: &str) -> Result<(), Failure> {
        loop {
            match self.watch_until_answered(id).await {
                Ok(true) => return Ok(()),
                Err(failure) if !failure.is_transient() => return Err(failure),
                Ok(false) | Err(_) => tokio::time::sleep(RECONNECT_PAUSE).await,
            }
        }
    }

    /// Like [`Self::wait_for_answer`], but also returns after `limit`. The caller checks again to learn the outcome.
    pub async fn wait_for_answer_within(&self, limit: Duration, id: &str) -> Result<(), Failure> {
        tokio::time::timeout(limit, self.wait_for_answer(id)).await.unwrap_or(Ok(()))
    }

    /// Returns false if the stream ended before the approval was answered.
    async fn watch_until_answered(&self, id: &str) -> Result<bool, Failure> {
        let filter = Some(ApprovalFilter { approval_id: id.to_owned(), ..Default::default() });
        let mut stream = self.call(self.approvals().watch_approvals(WatchApprovalsRequest { filter })).await?;
        while let Some(change) = stream.message().await.map_err(|status| self.failure(&status))? {
            if change.approval.is_some_and(|approval| approval.state() != ApprovalState::Pending) {
                return Ok(true);
            }
        }
        Ok(false)
    }
}
