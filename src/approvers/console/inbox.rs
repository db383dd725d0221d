//! Approvals as one reader sees them: the open ones, a card, and those that have closed.

use std::{collections::VecDeque, time::Duration};

use axum::{Json, response::Response};
use sayso_core::time::Time;
use serde::{Deserialize, Serialize};
use serde_json::json;
use tokio_stream::StreamExt;
use tonic::Status;

use super::bridge::{ApiError, Caller, internal, lines};
use crate::{
    approvers::card::{Card, Outline},
    client::escape,
    proto::{self as pb, Approval, ApprovalState},
    system::clock,
};

/// A quiet watch sends the time this often, so that the page can tell it from a sidecar that hangs.
const HEARTBEAT: Duration = Duration::from_secs(5);
/// How many closed approvals the history holds.
const HISTORY: usize = 200;

/// An outline or a card, with what only the console shows. Names are compared here, where they are not yet escaped.
#[derive(Serialize)]
pub struct Entry<T> {
    #[serde(flatten)]
    shown: T,
    /// The reader has voted on it.
    answered: bool,
    /// It expired for want of votes, and the reader gave none.
    missed: bool,
    /// The other people who are known to be able to help.
    may_answer: Vec<String>,
    /// The requester has not voted, and a stand-in may now do so for them.
    wants_stand_in: bool,
}

impl<T> Entry<T> {
    fn new(shown: T, approval: &Approval, reader: &str) -> Self {
        let has_voted = |subject: &str| approval.votes.iter().any(|vote| vote.subject == subject);
        let lapsed = approval.state() == ApprovalState::Expired && !approval.waiting_for.is_empty();
        let had_no_vote = approval.requester == reader && approval.quorum.as_ref().is_some_and(|all| !all.requester);
        let others = approval.may_answer.iter().filter(|subject| *subject != reader);
        Self {
            shown,
            answered: has_voted(reader),
            missed: lapsed && !has_voted(reader) && !had_no_vote,
            may_answer: others.map(|subject| escape::word(subject)).collect(),
            wants_stand_in: approval.state() == ApprovalState::Pending
                && approval.may_step_in
                && !has_voted(&approval.requester),
        }
    }
}

fn outline(approval: &Approval, reader: &str) -> Entry<Outline> {
    Entry::new(Outline::of(approval), approval, reader)
}

/// It is empty for an admin's token.
async fn reader(caller: &Caller) -> Result<String, Status> {
    let found: pb::GetCallerResponse =
        caller.call("/sayso.v1.ConsoleService/GetCaller", pb::GetCallerRequest {}).await?;
    Ok(found.subject)
}

/// Streams the open approvals, then each change. Each line has the sidecar's time, since a phone's clock may be off.
pub async fn watch(caller: Caller) -> Result<Response, ApiError> {
    let reader = reader(&caller).await?;
    let changes = caller
        .open::<_, pb::WatchApprovalsResponse>(
            "/sayso.v1.ApprovalService/WatchApprovals",
            pb::WatchApprovalsRequest::default(),
        )
        .await?;
    // The first beat comes at once, because some browsers and proxies hold a response back until its body begins.
    Ok(lines(changes.timeout_repeating(tokio::time::interval(HEARTBEAT)).map(move |change| {
        let approval = change.ok().transpose()?.and_then(|change| change.approval);
        let outline = approval.map(|approval| outline(&approval, &reader));
        Ok(json!({"now": clock::now(), "outline": outline}).to_string())
    })))
}

/// A request about one approval.
#[derive(Deserialize)]
pub struct Named {
    approval_id: String,
}

impl Named {
    pub async fn get(self, caller: &Caller) -> Result<Approval, Status> {
        let request = pb::GetApprovalRequest { approval_id: self.approval_id };
        let found: pb::GetApprovalResponse = caller.call("/sayso.v1.ApprovalService/GetApproval", request).await?;
        Ok(found.approval.unwrap_or_default())
    }
}

#[derive(Serialize)]
pub struct CardResponse {
    now: Time,
    card: Entry<Card>,
}

pub async fn card(caller: Caller, Json(named): Json<Named>) -> Result<Json<CardResponse>, ApiError> {
    let (approval, reader) = tokio::try_join!(named.get(&caller), reader(&caller))?;
    let card = tokio::task::spawn_blocking(move || Entry::new(Card::of(&approval), &approval, &reader));
    Ok(Json(CardResponse { card: card.await.map_err(internal)?, now: clock::now() }))
}

/// The newest of the closed approvals that the sidecar still keeps, oldest first.
pub async fn history(caller: Caller) -> Result<Json<VecDeque<Entry<Outline>>>, ApiError> {
    let reader = reader(&caller).await?;
    let closed = [ApprovalState::Rejected, ApprovalState::Expired, ApprovalState::Used, ApprovalState::Cancelled];
    let mut request =
        pb::ListApprovalsRequest { states: closed.map(Into::into).into(), page_size: 1000, ..Default::default() };
    let mut newest = VecDeque::new();
    loop {
        let page: pb::ListApprovalsResponse =
            caller.call("/sayso.v1.ApprovalService/ListApprovals", request.clone()).await?;
        newest.extend(page.approvals.iter().map(|approval| outline(approval, &reader)));
        newest.drain(..newest.len().saturating_sub(HISTORY));
        if page.next_page_token.is_empty() {
            return Ok(Json(newest));
        }
        request.page_token = page.next_page_token;
    }
}
