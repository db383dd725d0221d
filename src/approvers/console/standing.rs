//! The standing approvals that a reader may see, with their text escaped.

use axum::Json;
use sayso_core::time::Time;
use serde::Serialize;

use super::bridge::{ApiError, Caller};
use crate::{approvers::card::Scope, client::escape, proto as pb};

#[derive(Serialize)]
pub struct Standing {
    id: String,
    #[serde(flatten)]
    scope: Scope,
    agent: String,
    requester: String,
    conversation: String,
    approver: String,
    calls: u32,
    uses: u32,
    end: Option<Time>,
    has_lookalike: bool,
}

impl Standing {
    fn of(one: &pb::StandingApproval) -> Self {
        Self {
            id: one.approval_id.clone(),
            scope: Scope::new(&one.rule, &one.tools, &one.scope),
            agent: escape::word(&one.agent),
            requester: escape::word(&one.requester),
            conversation: escape::word(&one.conversation),
            approver: escape::word(&one.approver),
            calls: one.calls,
            uses: one.uses,
            end: one.expire_time.and_then(pb::time),
            has_lookalike: one.scope.iter().any(|phrase| escape::has_lookalike(phrase)),
        }
    }
}

pub async fn list(caller: Caller) -> Result<Json<Vec<Standing>>, ApiError> {
    let mut request = pb::ListStandingApprovalsRequest::default();
    let mut all = Vec::new();
    loop {
        let page: pb::ListStandingApprovalsResponse =
            caller.call("/sayso.v1.ApprovalService/ListStandingApprovals", request.clone()).await?;
        all.extend(page.standing_approvals.iter().map(Standing::of));
        if page.next_page_token.is_empty() {
            return Ok(Json(all));
        }
        request.page_token = page.next_page_token;
    }
}
