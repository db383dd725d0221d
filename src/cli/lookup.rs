//! Finds approvals by what a person types: an id, or a short code.

use anyhow::Result;
use chrono::Utc;

use super::{
    Refusal,
    connection::Client,
    display::{approval, escape, words},
};
use crate::proto::{Approval, ApprovalFilter, ApprovalState};

#[derive(Clone, Debug, PartialEq, Eq)]
pub enum ApprovalRef {
    Id(String),
    /// In upper case. Unique only within a conversation.
    Code(String),
}

impl ApprovalRef {
    pub fn parse(text: &str) -> Result<Self, &'static str> {
        let is_id = |hex: &str| hex.len() == 32 && hex.bytes().all(|byte| byte.is_ascii_hexdigit());
        let is_code = |(letters, digits): (&str, &str)| {
            letters.bytes().all(|byte| byte.is_ascii_alphabetic())
                && digits.len() >= 4
                && digits.bytes().all(|byte| byte.is_ascii_digit())
        };
        if text.strip_prefix("ap_").is_some_and(is_id) {
            Ok(Self::Id(text.to_ascii_lowercase()))
        } else if text.split_at_checked(2).is_some_and(is_code) {
            Ok(Self::Code(text.to_ascii_uppercase()))
        } else {
            Err("expected an id (ap_ and 32 hex digits) or a code such as KQ4827; see `sayso approvals list`")
        }
    }
}

/// The named approvals, each once. A code is looked for among the open ones first.
pub async fn find(client: &Client, names: &[ApprovalRef], conversation: Option<&str>) -> Result<Vec<Approval>> {
    let mut candidates = Vec::new();
    if names.iter().any(|name| matches!(name, ApprovalRef::Code(_))) {
        let filter = ApprovalFilter { conversation: conversation.unwrap_or_default().into(), ..Default::default() };
        candidates = list(client, filter.clone(), &[]).await?;
        let is_found = |name: &ApprovalRef| !matches!(name, ApprovalRef::Code(code) if candidates.iter().all(|one| one.code != *code));
        if !names.iter().all(is_found) {
            candidates = list(client, filter, &words::values::<ApprovalState>().collect::<Vec<_>>()).await?;
        }
    }
    let mut found: Vec<Approval> = Vec::new();
    for name in names {
        let id = match name {
            ApprovalRef::Id(id) => id,
            ApprovalRef::Code(code) => &with_code(code, &candidates)?.id,
        };
        if found.iter().any(|approval| approval.id == *id) {
            continue;
        }
        // A list may abridge an approval for want of room, so each is fetched by itself.
        let approval = client
            .approval(id)
            .await?
            .ok_or_else(|| Refusal::new(format!("there is no approval {id}; see `sayso approvals list --all`")))?;
        if let Some(conversation) = conversation.filter(|conversation| *conversation != approval.conversation) {
            return Err(Refusal::new(format!("{id} is not in the conversation {}", escape::word(conversation))).into());
        }
        found.push(approval);
    }
    Ok(found)
}

/// Every page of a listing.
pub async fn list(client: &Client, filter: ApprovalFilter, states: &[i32]) -> Result<Vec<Approval>> {
    let mut approvals = Vec::new();
    client.for_each_approval(filter, states, |approval| approvals.push(approval)).await?;
    Ok(approvals)
}

fn with_code<'a>(code: &str, candidates: &'a [Approval]) -> Result<&'a Approval, Refusal> {
    let matches: Vec<_> = candidates.iter().filter(|approval| approval.code.eq_ignore_ascii_case(code)).collect();
    match matches[..] {
        [only] => Ok(only),
        [] => Err(Refusal::new(format!("found no approval with the code {code}; see `sayso approvals list --all`"))),
        _ => Err(Refusal {
            message: format!("{} approvals have the code {code}: give an id, or --conversation", matches.len()),
            details: matches.iter().map(|found| approval::row(found, Utc::now()).join("  ")).collect(),
        }),
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_name_is_an_id_or_a_code() {
        let id = format!("ap_{}", "0f".repeat(16));
        assert_eq!(ApprovalRef::parse(&id), Ok(ApprovalRef::Id(id.clone())));
        assert_eq!(ApprovalRef::parse("kq48270"), Ok(ApprovalRef::Code("KQ48270".into())));
        for text in ["", "KQ482", "K94827", "KQ4827x", "é4827", "aé4827", &id[..34]] {
            assert!(ApprovalRef::parse(text).is_err(), "{text}");
        }
    }

    #[test]
    fn a_shared_code_is_refused_with_its_matches() {
        let approval = |id: &str, code: &str| Approval { id: id.into(), code: code.into(), ..Default::default() };
        let candidates = [approval("first", "KQ4827"), approval("other", "AB1000"), approval("second", "KQ4827")];
        assert_eq!(with_code("AB1000", &candidates).unwrap().id, "other");
        let refusal = with_code("KQ4827", &candidates).unwrap_err();
        let ids: Vec<_> = refusal.details.iter().filter_map(|line| line.split(' ').next()).collect();
        assert_eq!(ids, ["first", "second"]);
    }
}
