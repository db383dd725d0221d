//! Who asks, and who answers.

use std::fmt;

use serde::{Deserialize, Serialize};

/// A person's or a machine's name, in the one spelling that comparisons use.
#[derive(Clone, Debug, PartialEq, Eq, PartialOrd, Ord, Hash, Serialize, Deserialize)]
pub struct Subject(String);

impl Subject {
    /// Trims the name and, for an email address, lowers its ASCII case. `None` if nothing is left.
    pub fn new(name: &str) -> Option<Self> {
        let name = name.trim();
        let is_email = name.split_once('@').is_some_and(|(user, host)| !user.is_empty() && !host.is_empty());
        (!name.is_empty()).then(|| Self(if is_email { name.to_ascii_lowercase() } else { name.to_owned() }))
    }

    pub fn as_str(&self) -> &str {
        &self.0
    }

    /// A machine, such as an alert-driven run. It cannot vote.
    pub fn is_service(&self) -> bool {
        self.0.starts_with("service:")
    }
}

impl fmt::Display for Subject {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.write_str(&self.0)
    }
}

/// A subject, with what is known about them.
#[derive(Clone, Debug, PartialEq, Eq)]
pub struct Person {
    pub subject: Subject,
    /// From a verified token or a frontend, never from the agent.
    pub groups: Vec<Subject>,
    pub verified: bool,
}

impl Person {
    /// Someone whom the caller merely names.
    pub fn named(subject: Subject) -> Self {
        Self { subject, groups: Vec::new(), verified: false }
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn only_email_addresses_lose_their_case() {
        let spelt = |name| Subject::new(name).map(|subject| subject.0);
        assert_eq!(spelt(" Alice@Example.COM\n").unwrap(), "alice@example.com");
        assert_eq!(spelt("U024BE7LH").unwrap(), "U024BE7LH");
        assert_eq!(spelt("@Alice").unwrap(), "@Alice");
        // The Kelvin sign lowers to `k` in Unicode, which would let one address pass for another.
        assert_eq!(spelt("\u{212a}im@example.com").unwrap(), "\u{212a}im@example.com");
        assert_eq!(spelt("  "), None);
    }
}
