//! The numbers by which an index finds events. They are stored, in a fleet's database too, so they must not change.
//!
//! Two names may share a number, so whoever reads by one still applies the filter.

use std::{borrow::Cow, collections::BTreeSet};

use sayso_core::digest::sha256_bytes;
use serde::Deserialize;

use super::{Bundle, Event, Filter};

#[derive(Clone, Copy, PartialEq, Eq, PartialOrd, Ord)]
enum Field {
    Approval = 1,
    Conversation = 2,
    Requester = 3,
    Tool = 4,
    Decision = 5,
}

/// The fields of a line that give its terms. Reading only these costs far less than reading the event.
#[derive(Default, Deserialize)]
#[serde(default)]
struct Names<'a> {
    #[serde(borrow)]
    approval_id: Cow<'a, str>,
    standing_ids: Vec<Cow<'a, str>>,
    #[serde(borrow)]
    conversation: Cow<'a, str>,
    #[serde(borrow)]
    requester: Cow<'a, str>,
    #[serde(borrow)]
    tool: Cow<'a, str>,
}

impl<'a> Names<'a> {
    /// The most selective comes first.
    fn each(self) -> impl Iterator<Item = (Field, Cow<'a, str>)> {
        let approvals = [self.approval_id].into_iter().chain(self.standing_ids).map(|id| (Field::Approval, id));
        let rest =
            [(Field::Conversation, self.conversation), (Field::Requester, self.requester), (Field::Tool, self.tool)];
        approvals.chain(rest).filter(|(_, name)| !name.is_empty())
    }
}

fn term((field, name): (Field, Cow<'_, str>)) -> i64 {
    let digest = sha256_bytes(&[&[field as u8], name.as_bytes()].concat());
    i64::from_be_bytes(std::array::from_fn(|at| digest[at]))
}

/// Only the journal's own index has these. Each read has a decision id of its own, which would swamp the database's.
pub(super) fn decision_term(decision_id: &str) -> Option<i64> {
    (!decision_id.is_empty()).then(|| term((Field::Decision, decision_id.into())))
}

impl Event {
    /// The terms of its approvals, conversation, requester and tool.
    pub fn terms(&self) -> Vec<i64> {
        let names = Names {
            approval_id: Cow::from(&self.approval_id),
            standing_ids: self.standing_ids.iter().map(Cow::from).collect(),
            conversation: Cow::from(&self.conversation),
            requester: Cow::from(&self.requester),
            tool: Cow::from(&self.tool),
        };
        names.each().map(term).collect()
    }
}

impl Filter {
    /// The most selective of the [`Event::terms`] that every matching event is sure to have.
    pub fn term(&self) -> Option<i64> {
        let names = Names {
            approval_id: if let [only] = &self.approval_ids[..] { only.into() } else { Cow::default() },
            standing_ids: Vec::new(),
            conversation: Cow::from(&self.conversation),
            requester: Cow::from(&self.requester),
            tool: Cow::from(&self.tool),
        };
        names.each().next().map(term)
    }
}

impl Bundle {
    /// The distinct [`Event::terms`] of its events.
    pub fn terms(&self) -> Vec<i64> {
        let lines = self.each_line().filter_map(|line| serde_json::from_slice::<Names<'_>>(line).ok());
        let mut names = BTreeSet::new();
        names.extend(lines.flat_map(Names::each));
        names.into_iter().map(term).collect()
    }
}
