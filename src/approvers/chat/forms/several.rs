//! Answering several calls together.

use crate::{
    approvers::{
        card::Outline,
        chat::{Button, ChatCard, Entries, Input, InputKind, InputOption, PrivateMessage},
    },
    client::escape::truncate,
    proto::Approval,
};

const CHOSEN: &str = "sayso_chosen";
/// The most checkboxes that Slack takes in a group.
pub const MAX_CALLS: usize = 10;

pub fn is_offered(approval: &Approval, subject: &str) -> bool {
    let has_voted = approval.votes.iter().any(|vote| vote.subject.eq_ignore_ascii_case(subject));
    !has_voted && ChatCard::of(approval).buttons.contains(&Button::Approve)
}

pub fn form(offered: &[Approval], has_more: bool) -> Result<PrivateMessage, String> {
    let first = offered.first().ok_or("Nothing here is waiting for your answer.")?;
    let option = |approval: &Approval| {
        let Outline { code, tool, effects_glimpse, glimpse, .. } = Outline::of(approval);
        let call = if effects_glimpse.is_empty() { glimpse } else { effects_glimpse };
        let label = truncate(&format!("{code} {tool}: {call}"), InputOption::MAX_CHARS - 1);
        InputOption { label, value: approval.id.clone() }
    };
    let ids: Vec<_> = offered.iter().map(|approval| approval.id.as_str()).collect();
    let more = if has_more { " These are the oldest; more are waiting." } else { "" };
    Ok(PrivateMessage {
        inputs: vec![Input {
            name: CHOSEN,
            label: "Calls",
            kind: InputKind::AnyOf(offered.iter().map(option).collect()),
        }],
        buttons: vec![Button::ApproveChosen, Button::DenyChosen],
        value: format!("{} {}", first.id, ids.join(" ")),
        ..PrivateMessage::saying(&format!(
            "Choose calls to answer together, or not at all. Each is shown whole on the card with its code.{more}"
        ))
    })
}

/// Returns the ids of the chosen calls, each of which the form listed.
pub fn chosen<'a>(shown: &str, entries: &'a Entries) -> Result<&'a [String], String> {
    let ids = entries.get(CHOSEN).filter(|ids| !ids.is_empty()).ok_or("Choose at least one call.")?;
    if ids.len() > MAX_CALLS || !ids.iter().all(|id| shown.split(' ').any(|listed| listed == id)) {
        return Err("That form did not list all of those calls. Nothing was recorded.".into());
    }
    Ok(ids)
}
