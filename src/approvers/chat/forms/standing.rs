//! Approving for a while.

use std::time::Duration;

use sayso_core::digest::sha256;

use super::entry;
use crate::{
    approvers::{
        card::Offer,
        chat::{Button, Entries, Input, InputKind, InputOption, PrivateMessage},
    },
    client::escape,
    proto::{Approval, Choice, Decision, Decisions, record_approval_request::Answer},
};

const SECONDS: &str = "sayso_seconds";
const CALLS: &str = "sayso_calls";
const USUAL_SECONDS: [u64; 5] = [24 * 3600, 8 * 3600, 3600, 15 * 60, 5 * 60];
const USUAL_CALLS: [u64; 4] = [100, 10, 3, 1];

fn offer(approval: &Approval) -> Result<Offer, String> {
    Offer::of(approval).ok_or_else(|| format!("{} can no longer be approved for a while.", approval.code))
}

/// The form's button carries this, so that nothing stands but what the form showed.
fn digest(offer: &Offer) -> String {
    sha256(serde_json::json!(offer).to_string())
}

/// Offers `most`, and each of the usual amounts below it.
fn amounts(most: u64, usual: &[u64], label: impl Fn(u64) -> String) -> InputKind {
    let amounts = [most].into_iter().chain(usual.iter().copied().filter(|amount| *amount < most));
    InputKind::OneOf(amounts.map(|amount| InputOption { label: label(amount), value: amount.to_string() }).collect())
}

pub fn form(approval: &Approval) -> Result<PrivateMessage, String> {
    let offer = offer(approval)?;
    let scope = &offer.scope;
    let tools = if scope.tools.is_empty() { "every tool".into() } else { scope.tools.join(", ") };
    let [requester, conversation, agent] =
        [&approval.requester, &approval.conversation, &approval.agent].map(|name| escape::word(name));
    let reach = format!(
        "Rule: {}\nTools: {tools}\nRequester: {requester}\nConversation: {conversation}\nAgent: {agent}",
        scope.rule
    );
    let duration = |seconds| humantime::format_duration(Duration::from_secs(seconds)).to_string();
    let calls = |count| format!("{count} more call{}", if count == 1 { "" } else { "s" });
    let form = PrivateMessage {
        passages: vec![("What would stand", scope.phrases.join("\n")), ("Only for", reach)],
        inputs: vec![
            Input { name: SECONDS, label: "For how long", kind: amounts(offer.max_seconds, &USUAL_SECONDS, duration) },
            Input { name: CALLS, label: "For at most", kind: amounts(offer.max_calls.into(), &USUAL_CALLS, calls) },
        ],
        buttons: vec![Button::ConfirmStand],
        value: format!("{} {}", approval.id, digest(&offer)),
        ..PrivateMessage::saying(&format!(
            "Approve {} for a while? Later calls within this scope would also run, with nobody asked, until the time \
             or the calls are used up.",
            approval.code
        ))
    };
    if form.fits() { Ok(form) } else { Err("What would stand is too long to show here. Use the console.".into()) }
}

pub fn answer(approval: &Approval, shown: &str, entries: &Entries) -> Result<Answer, String> {
    if digest(&offer(approval)?) != shown {
        return Err("What would stand is not what that form showed. Nothing was recorded.".into());
    }
    // The sidecar would read no calls as all that are offered.
    let amount = |name| entry(entries, name)?.parse::<u32>().ok().filter(|amount| *amount > 0);
    let (seconds, calls) = amount(SECONDS).zip(amount(CALLS)).ok_or("Choose how long, and how many calls.")?;
    let decision = Decision {
        approval_id: approval.id.clone(),
        choice: Choice::Approve.into(),
        message: String::new(),
        stand_for: Some(prost_types::Duration { seconds: seconds.into(), nanos: 0 }),
        stand_calls: calls,
    };
    Ok(Answer::Decisions(Decisions { items: vec![decision] }))
}
