//! Which marks stand in a call's way, in words for the model and for people.

use super::{Action, Lookup, Marks, Setting};
use crate::{
    call::Level,
    policy::{
        effect::Effect,
        rules::{Rule, Rules},
    },
};

const MOST_NOTES: usize = 3;
/// A longer value is left out. Cutting it could cut a secret, which redaction would then not know.
const LONGEST_VALUE: usize = 80;

/// Its words may quote an argument of the call, and so have to be redacted.
pub enum Note {
    /// An earlier call set a mark that counts against this one.
    Set {
        name: String,
        setting: Setting,
        /// Otherwise it may be someone else's call, whose arguments are not this requester's to see.
        is_of_this_conversation: bool,
    },
    /// A mark that would count for it is not set.
    Missing {
        name: String,
        /// As in " for 7", or empty.
        for_value: String,
        /// The rules' tools, or empty where a rule for all tools sets it.
        tools: String,
        after_success: bool,
    },
}

impl Note {
    /// For a call that holds a secret, which may be the value.
    pub fn without_value(mut self) -> Self {
        if let Self::Missing { for_value, .. } = &mut self {
            for_value.clear();
        }
        self
    }

    /// A sentence that follows a denial.
    pub fn for_model(&self) -> String {
        match self {
            Self::Set { name, setting, .. } => {
                format!("An earlier call to `{}`, at {}, set the mark `{name}`.", setting.call.tool, time(setting))
            }
            Self::Missing { name, for_value, tools, .. } if tools.is_empty() => {
                format!("First make a call that sets the mark `{name}`{for_value}.")
            }
            Self::Missing { for_value, tools, after_success: true, .. } => {
                format!("First call {tools}{for_value}, which must succeed.")
            }
            Self::Missing { for_value, tools, .. } => format!("First call {tools}{for_value}."),
        }
    }

    /// A sentence for a card.
    pub fn for_people(&self) -> String {
        match self {
            Self::Set { name, setting, is_of_this_conversation } => {
                let args = if *is_of_this_conversation { &setting.call.args } else { "" };
                let call = format!("{} {args}", setting.call.tool);
                format!("An earlier call, at {}, set the mark `{name}`: {}", time(setting), call.trim_end())
            }
            Self::Missing { name, for_value, tools, after_success } => {
                let call = if *after_success { "successful call" } else { "call" };
                let to = if tools.is_empty() { String::new() } else { format!(" to {tools}") };
                format!("The mark `{name}` is not set{for_value}. It takes a {call}{to}.")
            }
        }
    }
}

fn time(setting: &Setting) -> String {
    setting.time.format("%F %T UTC").to_string()
}

impl Rules {
    /// `against` are the rules that went against a call: by matching, or by not letting it through.
    pub(in crate::policy) fn notes(&self, against: &[&Rule], marks: &Marks) -> Vec<Note> {
        let note = |lookup: &Lookup| {
            let mut helps = against.iter().flat_map(|rule| rule.is_helped_by(&lookup.name));
            match marks.find(&lookup.name, lookup.digest.as_deref()) {
                Some(mark) if helps.any(|helps| helps != Some(true)) => Some(Note::Set {
                    name: mark.name.clone(),
                    setting: mark.setting.clone()?,
                    is_of_this_conversation: !mark.owner.conversation.is_empty(),
                }),
                None if helps.any(|helps| helps == Some(true)) => Some(self.missing(lookup)),
                _ => None,
            }
        };
        marks.lookups().iter().filter_map(note).take(MOST_NOTES).collect()
    }

    fn missing(&self, Lookup { name, text, .. }: &Lookup) -> Note {
        let setters = self.all().iter().filter_map(|rule| Some((rule, rule.sets().filter(|set| set.name == *name)?)));
        let setters: Vec<_> = setters.collect();
        let globs = setters.iter().flat_map(|(rule, _)| &rule.globs).take(5);
        let waits = |action| matches!(action, Action::Set { after_success: true, .. });
        let is_shown = (1..=LONGEST_VALUE).contains(&text.len()) && !text.contains(char::is_control);
        Note::Missing {
            name: name.clone(),
            for_value: if is_shown { format!(" for {text}") } else { String::new() },
            tools: globs.map(|glob| format!("`{glob}`")).collect::<Vec<_>>().join(" or "),
            after_success: setters.iter().all(|(_, marking)| waits(marking.action)),
        }
    }
}

impl Rule {
    /// For each place where its conditions ask about this mark: whether a call fares better if the mark is set.
    /// `None` where that is not plain.
    fn is_helped_by<'a>(&'a self, name: &'a str) -> impl Iterator<Item = Option<bool>> + 'a {
        let lets_through =
            matches!(self.effect, Effect::Unattended | Effect::Remember(_) | Effect::SetLevel(Level::Read));
        let conditions =
            self.when.iter().map(|when| (when, true)).chain(self.unless.iter().map(|unless| (unless, false)));
        conditions.flat_map(move |(condition, must_hold)| {
            let reads = condition.marks.iter().filter(move |read| read.name == name);
            reads.map(move |read| read.makes_it_hold.map(|holds| (holds == must_hold) == lets_through))
        })
    }
}
