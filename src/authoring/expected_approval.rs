//! What a test case expects of the approval that its call waits for. Only the keys that it gives are compared.

use std::collections::BTreeSet;

use sayso_core::{
    approval::Approval,
    call::{Role, Subject},
    policy::{People, PositiveDuration, Quorum, yaml::written},
    time::{Span, in_words},
};
use serde::Deserialize;

/// Stands for an offer or a time that is absent.
const NONE: &str = "none";

#[derive(Default, Deserialize)]
#[serde(default, deny_unknown_fields)]
pub struct ExpectedApproval {
    /// The name of the rule that makes the offer, or `none`.
    #[serde(deserialize_with = "written")]
    offer: Option<String>,
    #[serde(deserialize_with = "written")]
    scope: Option<BTreeSet<String>>,
    #[serde(deserialize_with = "written")]
    quorum: Option<ExpectedQuorum>,
    #[serde(deserialize_with = "written")]
    pending_for: Option<PositiveDuration>,
    #[serde(deserialize_with = "written")]
    valid_for: Option<PositiveDuration>,
    #[serde(deserialize_with = "written")]
    remind_every: Option<PositiveDuration>,
}

/// Where several rules match, `others` is the most that any needs, `role` is the lowest that counts, and each list
/// holds everyone whom they name.
#[derive(Default, Deserialize)]
#[serde(default, deny_unknown_fields)]
struct ExpectedQuorum {
    #[serde(deserialize_with = "written")]
    requester: Option<bool>,
    #[serde(deserialize_with = "written")]
    others: Option<u32>,
    #[serde(deserialize_with = "written")]
    role: Option<Role>,
    #[serde(deserialize_with = "written")]
    from: Option<Vec<String>>,
    #[serde(deserialize_with = "written")]
    instead: Option<Vec<String>>,
    #[serde(deserialize_with = "written")]
    after: Option<PositiveDuration>,
}

/// Keys with their values, spelt so that equal values are equal texts.
type Facts = Vec<(&'static str, String)>;

impl ExpectedApproval {
    pub fn is_empty(&self) -> bool {
        self.facts().is_empty()
    }

    /// What was expected and what was found, of the keys that differ.
    pub fn difference(&self, approval: Option<&Approval>) -> Option<(String, String)> {
        let Some(approval) = approval else { return Some(("a pending approval".into(), NONE.into())) };
        let mut actual = facts_of(approval);
        let mut expected = self.facts();
        expected.retain(|fact| !actual.contains(fact));
        actual.retain(|(key, _)| expected.iter().any(|(wanted, _)| wanted == key));
        let spell = |facts: &Facts| facts.iter().map(|(key, value)| format!("{key}: {value}")).collect::<Vec<_>>();
        (!expected.is_empty()).then(|| (spell(&expected).join(", "), spell(&actual).join(", ")))
    }

    fn facts(&self) -> Facts {
        let quorum = self.quorum.as_ref();
        let words = |time: Option<PositiveDuration>| time.map(|time| in_words(time.0));
        let given = [
            ("offer", self.offer.clone()),
            ("scope", self.scope.clone().map(list)),
            ("requester", quorum.and_then(|quorum| quorum.requester).map(|needed| needed.to_string())),
            ("others", quorum.and_then(|quorum| quorum.others).map(|others| others.to_string())),
            ("role", quorum.and_then(|quorum| quorum.role).map(|role| role.to_string())),
            ("from", quorum.and_then(|quorum| quorum.from.as_deref()).map(written_names)),
            ("instead", quorum.and_then(|quorum| quorum.instead.as_deref()).map(written_names)),
            ("after", words(quorum.and_then(|quorum| quorum.after))),
            ("pending_for", words(self.pending_for)),
            ("valid_for", words(self.valid_for)),
            ("remind_every", words(self.remind_every)),
        ];
        given.into_iter().filter_map(|(key, value)| Some((key, value?))).collect()
    }
}

fn facts_of(approval: &Approval) -> Facts {
    let scope = approval.offer.as_ref().map(|offer| &offer.scope);
    let quorum @ Quorum { requester, named, instead, .. } = &approval.key.quorum;
    let words = |time: Option<Span>| time.map_or_else(|| NONE.into(), in_words);
    vec![
        ("offer", scope.map_or_else(|| NONE.into(), |scope| scope.rule.clone())),
        ("scope", list(scope.iter().flat_map(|scope| &scope.phrases).map(|phrase| phrase.text.clone()))),
        ("requester", requester.to_string()),
        ("others", quorum.parts().map(|part| part.others).max().unwrap_or(0).to_string()),
        ("role", quorum.parts().map(|part| part.role).min().unwrap_or(quorum.role).to_string()),
        ("from", list(named.iter().flat_map(|part| &part.from).flat_map(People::names))),
        ("instead", list(instead.iter().flat_map(|instead| &instead.lists).flat_map(People::names))),
        ("after", words(instead.as_ref().map(|instead| instead.after))),
        ("pending_for", in_words(approval.expire_time - approval.create_time)),
        ("valid_for", in_words(approval.valid_for())),
        ("remind_every", words(approval.reminders.every())),
    ]
}

fn written_names(names: &[String]) -> String {
    list(names.iter().map(|name| Subject::new(name).map(|subject| subject.to_string()).unwrap_or_default()))
}

fn list(items: impl IntoIterator<Item = String>) -> String {
    format!("{:?}", Vec::from_iter(BTreeSet::from_iter(items)))
}
