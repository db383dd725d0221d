//! The `mark` and `unmark` rules, and what a policy's rules must agree on about each mark.

use std::collections::BTreeMap;

use super::{Action, MOST_VALUES, MarkChange, MarkValue, Owner};
use crate::{
    policy::{
        condition::{Condition, Facts},
        effect::{Effect, Fault},
        file::{self, By},
        rules::Rule,
    },
    text::likely_fix,
};

const LONGEST_NAME: usize = 64;

pub struct Marking {
    pub name: String,
    pub value: Option<Condition>,
    pub action: Action,
    by: Option<By>,
}

impl Marking {
    pub fn new(effect: file::Effect, written: &file::Mark) -> Result<Self, Fault> {
        let name = written.name.trim();
        let is_plain = |character: char| character.is_alphanumeric() || "-_.".contains(character);
        if name.is_empty() || name.len() > LONGEST_NAME || !name.chars().all(is_plain) {
            return Err(("mark.name", format!("it is up to {LONGEST_NAME} letters, digits, `-`, `_` and `.`")));
        }
        let action = match (effect, written.duration, written.after) {
            (file::Effect::Mark, Some(duration), after) => {
                Action::Set { duration: duration.0, after_success: after.is_some() }
            }
            (file::Effect::Mark, None, _) => return Err(("mark.for", "say how long it lasts, as in `for: 1h`".into())),
            (_, None, None) => Action::Clear,
            (_, Some(_), _) => return Err(("mark.for", "only `effect: mark` takes this key".into())),
            (_, _, Some(_)) => return Err(("mark.after", "only `effect: mark` takes this key".into())),
        };
        let value = written.value.as_deref().map(Condition::compile).transpose();
        Ok(Self { name: name.into(), value: value.map_err(|problem| ("mark.value", problem))?, action, by: written.by })
    }

    /// What the rule does for a call that it matches, or a clause that says why that cannot be said.
    pub fn change(&self, rule: &Rule, facts: &Facts<'_>, owner: Owner) -> Result<MarkChange, String> {
        let values = self.value.as_ref().map(|value| value.texts(facts, MOST_VALUES)).transpose()?;
        let values = values.map(|texts| texts.into_iter().map(MarkValue::new).collect());
        Ok(MarkChange { rule: rule.name.clone(), name: self.name.clone(), owner, values, action: self.action })
    }
}

/// The marks that a policy's rules set, by name.
#[derive(Default)]
pub struct Kinds(BTreeMap<String, Kind>);

struct Kind {
    by: By,
    has_values: bool,
}

impl Kinds {
    /// An error has the index of the rule at fault.
    pub fn of(rules: &[Rule]) -> Result<Self, (usize, Fault)> {
        let mut kinds = Self::default();
        for marking in rules.iter().filter_map(Rule::sets) {
            let first = Kind { by: marking.by.unwrap_or(By::Conversation), has_values: false };
            kinds.0.entry(marking.name.clone()).or_insert(first).has_values |= marking.value.is_some();
        }
        for (index, rule) in rules.iter().enumerate() {
            kinds.check(rule).map_err(|fault| (index, fault))?;
        }
        Ok(kinds)
    }

    fn check(&self, rule: &Rule) -> Result<(), Fault> {
        if let Effect::Mark(marking) = &rule.effect {
            let Marking { name, value, action, by } = &**marking;
            let kind = self.kind(name, value.is_some()).map_err(|problem| ("mark", problem))?;
            let usual = if *action == Action::Clear { kind.by } else { By::Conversation };
            if by.unwrap_or(usual) != kind.by {
                let problem = format!("another rule sets `{name}` by {}, and they must all agree", kind.by);
                return Err(("mark.by", problem));
            }
        }
        let key = |condition: &Condition| match (&rule.when, &rule.unless) {
            (Some(when), _) if std::ptr::eq(when, condition) => "when",
            (_, Some(unless)) if std::ptr::eq(unless, condition) => "unless",
            _ => "effect",
        };
        for condition in rule.expressions() {
            for read in &condition.marks {
                self.kind(&read.name, read.has_value).map_err(|problem| (key(condition), problem))?;
            }
        }
        Ok(())
    }

    fn kind(&self, name: &str, with_value: bool) -> Result<&Kind, String> {
        match self.0.get(name) {
            Some(kind) if kind.has_values || !with_value => Ok(kind),
            Some(_) => Err(format!("no rule gives the mark `{name}` a `value`, so it never has this one")),
            None if self.0.is_empty() => Err(format!("no rule sets the mark `{name}`; add one with `effect: mark`")),
            None => {
                let names: Vec<_> = self.0.keys().map(String::as_str).collect();
                Err(format!("no rule sets the mark `{name}`; {}", likely_fix(name, &names)))
            }
        }
    }

    pub fn is_empty(&self) -> bool {
        self.0.is_empty()
    }

    /// Whose mark of this name a call sees and changes. `None` where that would be its requester's, and it has none.
    pub fn owner(&self, name: &str, conversation: &str, requester: Option<&str>) -> Option<Owner> {
        let by = self.0.get(name)?.by;
        (requester.is_some() || by != By::Requester)
            .then(|| Owner::new(by, conversation, requester.unwrap_or_default()))
    }
}
