//! What `approve` and `reject` share: sending one person's answer and reporting the outcome.

use anyhow::{Result, bail};

use super::{
    Exit, Refusal,
    connection::Client,
    display::{approval, escape, json, output, words::word},
};
use crate::proto::{
    Approval, Choice, Decision, Decisions, Outcome, Reason, RecordApprovalRequest, record_approval_request::Answer,
};

/// One answer for all of them, which the sidecar applies whole or not at all.
pub fn for_each(approvals: &[Approval], choice: Choice, message: &str) -> Answer {
    let decision = |approval: &Approval| Decision {
        approval_id: approval.id.clone(),
        choice: choice.into(),
        message: message.to_owned(),
    };
    Answer::Decisions(Decisions { items: approvals.iter().map(decision).collect() })
}

pub async fn record(client: &Client, subject: Option<String>, answer: Answer, json: bool) -> Result<Exit> {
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
                output::print(&format!("{} {tool}: {id} (code {code})", approval::state(changed)))?;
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
