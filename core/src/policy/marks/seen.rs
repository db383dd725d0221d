//! The marks as the rules of one call see them.

use std::collections::BTreeMap;

use parking_lot::Mutex;
use serde::{Deserialize, Serialize};

use super::{MOST_VALUES, Mark, MarkValue};
use crate::time::Time;

/// Each is asked of the store again before the answer is given, and goes into the grant.
const MOST_LOOKUPS: usize = 2 * MOST_VALUES;

/// One question that `marked` asked, with its answer. Grants hold these, as JSON.
#[derive(Clone, Debug, PartialEq, Eq, Serialize, Deserialize)]
pub struct Lookup {
    pub name: String,
    /// Of the value. `None` asks about any.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub digest: Option<String>,
    pub is_set: bool,
    /// The value itself, which may be a secret.
    #[serde(skip)]
    pub text: String,
}

/// It notes what is asked of it, so that whoever filled it can make sure that the answers still hold.
#[derive(Default)]
pub struct Marks {
    /// By name and digest.
    in_force: BTreeMap<(String, String), Mark>,
    asked: Mutex<BTreeMap<(String, Option<String>), Lookup>>,
    /// What has not been asked already is unknown.
    is_closed: bool,
}

impl Marks {
    /// `marks` are those of the call's conversation, requester and agent.
    pub fn new(marks: impl IntoIterator<Item = Mark>, now: Time) -> Self {
        let in_force = marks.into_iter().filter(|mark| mark.is_set(now));
        let in_force = in_force.map(|mark| ((mark.name.clone(), mark.digest.clone()), mark)).collect();
        Self { in_force, ..Self::default() }
    }

    /// The marks as an earlier check saw them. Since then the call may have changed them itself.
    pub fn as_seen(lookups: Vec<Lookup>) -> Self {
        let asked = lookups.into_iter().map(|lookup| ((lookup.name.clone(), lookup.digest.clone()), lookup));
        Self { asked: Mutex::new(asked.collect()), is_closed: true, ..Self::default() }
    }

    pub fn lookups(&self) -> Vec<Lookup> {
        self.asked.lock().values().cloned().collect()
    }

    /// An error is a clause that quotes no value.
    pub(in crate::policy) fn has(&self, name: &str, value: Option<MarkValue>) -> Result<bool, &'static str> {
        let (digest, text) = value.map_or_else(Default::default, |value| (Some(value.digest), value.text));
        let key = (name.to_owned(), digest);
        let mut asked = self.asked.lock();
        match asked.get(&key) {
            Some(lookup) => Ok(lookup.is_set),
            None if self.is_closed => Err("it asks about a mark that the call's check did not"),
            None if asked.len() == MOST_LOOKUPS => Err("the rules ask about over 2,000 marks for one call"),
            None => {
                let is_set = self.find(name, key.1.as_deref()).is_some();
                asked.insert(key.clone(), Lookup { name: key.0, digest: key.1, is_set, text });
                Ok(is_set)
            }
        }
    }

    /// With no digest, the value that was set last.
    pub(super) fn find(&self, name: &str, digest: Option<&str>) -> Option<&Mark> {
        let first = (name.to_owned(), digest.unwrap_or_default().to_owned());
        if digest.is_some() {
            return self.in_force.get(&first);
        }
        let values = self.in_force.range(first..).map(|(_, mark)| mark).take_while(|mark| mark.name == name);
        values.max_by_key(|mark| mark.setting.as_ref().map(|setting| setting.time))
    }
}
