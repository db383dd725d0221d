//! What the server computes for the inbox: outlines and cards.

use axum::{Json, response::Response};
use futures_util::StreamExt;
use sayso_core::time::Time;
use serde::{Deserialize, Serialize};
use serde_json::json;
use tonic::Status;

use super::bridge::{ApiError, Caller, internal, lines};
use crate::{
    approvers::card::{Card, Outline},
    proto as pb,
    system::clock,
};

/// Streams the open approvals, then each change. Each line has the sidecar's time, since a phone's clock may be off.
pub async fn inbox(caller: Caller) -> Result<Response, ApiError> {
    let changes = caller.open("/sayso.v1.ApprovalService/WatchApprovals", pb::WatchApprovalsRequest::default()).await?;
    Ok(lines(changes.map(|change: Result<pb::WatchApprovalsResponse, Status>| {
        Ok(json!({"now": clock::now(), "outline": Outline::of(&change?.approval.unwrap_or_default())}).to_string())
    })))
}

/// A request for one approval's card.
#[derive(Deserialize)]
pub struct Named {
    approval_id: String,
}

#[derive(Serialize)]
pub struct CardResponse {
    now: Time,
    card: Card,
    /// The conversation without escapes, because RejectAll needs its exact name.
    conversation: String,
}

pub async fn card(caller: Caller, Json(Named { approval_id }): Json<Named>) -> Result<Json<CardResponse>, ApiError> {
    let found: pb::GetApprovalResponse =
        caller.call("/sayso.v1.ApprovalService/GetApproval", pb::GetApprovalRequest { approval_id }).await?;
    let approval = found.approval.unwrap_or_default();
    let shown = tokio::task::spawn_blocking(move || CardResponse {
        now: clock::now(),
        card: Card::of(&approval),
        conversation: approval.conversation,
    });
    Ok(Json(shown.await.map_err(internal)?))
}
