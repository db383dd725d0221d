//! What `answer`, `approve` and `reject` share: sending one person's answer and reporting the outcome.

use anyhow::{Result, bail};

use super::{
    Exit, Refusal,
    connection::Client,
    display::{approval, escape, json, output, standing::Bounds, words::word},
};
use crate::{
    approvers::change::Change,
    proto::{
        self, Approval, Choice, Decision, Decisions, Outcome, Reason, RecordApprovalRequest,
        record_approval_request::Answer,
    },
};

/// One answer for all of them, which the sidecar applies whole or not at all.
pub fn for_each(approvals: &[Approval], choice: Choice, message: &str) -> Answer {
    let decision = |approval: &Approval| Decision {
        approval_id: approval.id.clone(),
        choice: choice.into(),
        message: message.to_owned(),
        ..Decision::default()
    };
    Answer::Decisions(Decisions { items: approvals.iter().map(decision).collect() })
}

/// Approves a call, and lets its offer stand.
pub fn standing(approval: &Approval, bounds: Bounds) -> Result<Decision> {
    Ok(Decision {
        approval_id: approval.id.clone(),
        choice: Choice::Approve.into(),
        message: String::new(),
        stand_for: Some(bounds.duration.try_into()?),
        stand_calls: bounds.calls,
    })
}

/// Approves the changed call in the held one's place.
pub fn change(held: &Approval, change: Change) -> Answer {
    Answer::Change(proto::Change {
        approval_id: held.id.clone(),
        patch_json: change.patch_json,
        message: String::new(),
    })
}

pub async fn record(client: &Client, subject: Option<String>, answer: Answer, json: bool) -> Result<Exit> {
    // Only the sidecar's message tells of what stands, of what a change came to, and of standing approvals that ended.
    let says_more = !matches!(&answer, Answer::Decisions(all) if all.items.iter().all(|one| one.stand_for.is_none()));
    let request =
        RecordApprovalRequest { subject: subject.unwrap_or_default(), answer: Some(answer), groups: Vec::new() };
    let response = client.call(client.approvals().record_approval(request)).await?;
    if json {
        output::print(&json::line(&response)?)?;
    }
    match response.outcome() {
        Outcome::Recorded if json => Ok(Exit::Ok),
        Outcome::Recorded => {
            for changed in &response.approvals {
                let [id, code, tool] = [&changed.id, &changed.code, &changed.tool].map(|value| escape::word(value));
                let awaited =
                    approval::awaited(changed).map(|people| format!(", waiting for {}", escape::text(&people)));
                let state = approval::state(changed);
                output::print(&format!("{state} {tool}: {id} (code {code}){}", awaited.unwrap_or_default()))?;
            }
            if says_more {
                output::print(&escape::text(&response.message))?;
            }
            Ok(Exit::Ok)
        }
        Outcome::Refused => {
            Err(Refusal::new(format!("{} ({})", response.message, word::<Reason>(response.reason))).into())
        }
        Outcome::NotADecision | Outcome::Unspecified => {
            bail!("unexpected outcome {} from the sidecar; see `sayso approvals list --all`", response.outcome)
        }
    }
}
