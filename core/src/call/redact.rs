//! Keeps secrets out of the audit and of chat, in time that grows with the text alone.
//!
//! A call is read twice. [`Redactor::secrets`] gathers what is recognised in any part of it, and then each part is
//! masked, so that a value which is recognised in one part goes from all of them.

mod arguments;
mod assignments;
mod names;
mod references;
mod secrets;
mod shapes;
#[cfg(test)]
mod tests;
mod values;

use std::{borrow::Cow, ops::Range};

pub use self::secrets::Secrets;
use self::{
    arguments::Part,
    names::{Names, is_pair_name},
    secrets::Origin,
};
use crate::call::{Json, Labels, Preview};

pub const MASK: &str = "[REDACTED]";

#[derive(Default)]
pub struct Redactor {
    names: Names,
    keys: Vec<String>,
}

#[derive(Clone, Copy, PartialEq, Eq)]
enum Style {
    /// An argument, which may be a command. A value ends where a shell would end it, so that the rest can be audited.
    Argument,
    /// A preview, which shows a file. A value whose name opens a line fills that line.
    File,
    /// Sentences, where a value without quotes is one word.
    Prose,
}

impl Redactor {
    /// `keys` are the policy's own names for secrets.
    pub fn new(keys: &[String]) -> Self {
        Self { names: Names::new(keys), keys: keys.to_vec() }
    }

    pub fn keys(&self) -> &[String] {
        &self.keys
    }

    /// Whether [`Self::secrets`] could find any in these arguments. Few calls hold one, and this look is far quicker.
    pub fn may_hold_secret(&self, args: &Json<'_>) -> bool {
        let shows_one = |text: &str| !self.recognise(text, Style::Argument).is_empty();
        match args {
            Json::Null | Json::Bool(_) | Json::Number(_) => false,
            Json::String(text) => self.names.is_secret_flag(text) || shows_one(text),
            Json::Array(items) => items.iter().any(|item| self.may_hold_secret(item)),
            Json::Object(members) => members.iter().any(|(key, value)| {
                let is_a_pair = matches!(value, Json::String(name) if is_pair_name(key) && self.names.is_secret(name));
                is_a_pair || self.names.is_secret(key) || shows_one(key) || self.may_hold_secret(value)
            }),
        }
    }

    /// The secrets in a call's canonical arguments, its preview and the prose that came with it.
    pub fn secrets(&self, args_json: &str, preview: Option<&Preview>, prose: &[&str]) -> Secrets {
        let mut secrets = Secrets::default();
        self.gather_json(&mut secrets, args_json);
        for side in preview.iter().flat_map(|preview| [&preview.before, &preview.after]) {
            self.gather(&mut secrets, side, Style::File, Origin::Preview);
            // The file may be a script, in which only the first word of a masked line is the secret.
            self.gather(&mut secrets, side, Style::Argument, Origin::Preview);
        }
        prose.iter().for_each(|text| self.gather(&mut secrets, text, Style::Prose, Origin::Other));
        secrets
    }

    /// Adds to `secrets` the text that each mask replaced, whatever gave it away.
    pub fn add_masked(args_json: &str, masked_json: &str, secrets: &mut Secrets) {
        // A masked number or list has gained quotes.
        let mut kept = masked_json.split(MASK).map(|text| text.trim_matches('"'));
        let Some(mut rest) = kept.next().and_then(|start| args_json.strip_prefix(start)) else { return };
        for text in kept {
            let (secret, after) = rest.split_once(text).unwrap_or((rest, ""));
            let secret = secret.strip_prefix('"').unwrap_or(secret);
            secrets.add(&format!(r#""{}""#, secret.strip_suffix('"').unwrap_or(secret)), Origin::Other);
            rest = after;
        }
    }

    /// Adds the secrets in a call's labels to its `secrets`, and returns the labels without any of them.
    pub fn labels(&self, labels: &Labels, secrets: &mut Secrets) -> Labels {
        if labels.is_empty() {
            return Labels::new();
        }
        let json = serde_json::json!(labels).to_string();
        self.gather_json(secrets, &json);
        self.args(&json, secrets).map_or_else(|| labels.clone(), |json| serde_json::from_str(&json).unwrap_or_default())
    }

    fn gather(&self, secrets: &mut Secrets, text: &str, style: Style, origin: Origin) {
        self.recognise(text, style).into_iter().for_each(|span| secrets.add(&text[span], origin));
    }

    fn gather_json(&self, secrets: &mut Secrets, args_json: &str) {
        for (span, part) in arguments::parts(&self.names, args_json) {
            match part {
                Part::Scalar => {
                    self.gather(secrets, &arguments::decoded(&args_json[span]), Style::Argument, Origin::Other)
                }
                Part::Secret => {
                    secrets.add("", Origin::Other);
                    for value in arguments::values(&args_json[span]) {
                        secrets.add(&value, Origin::Other);
                        self.gather(secrets, &value, Style::Argument, Origin::Other);
                    }
                }
            }
        }
    }

    /// Canonical arguments without the call's `secrets`, or `None` where they hold none.
    pub fn args(&self, args_json: &str, secrets: &Secrets) -> Option<String> {
        if !secrets.any() {
            return None;
        }
        let mut masked = String::new();
        let mut done = 0;
        for (span, part) in arguments::parts(&self.names, args_json) {
            let text = match part {
                Part::Secret => MASK.to_owned(),
                Part::Scalar => {
                    match self.mask(&arguments::decoded(&args_json[span.clone()]), Style::Argument, secrets) {
                        Cow::Owned(text) => text,
                        Cow::Borrowed(_) => continue,
                    }
                }
            };
            masked.extend([&args_json[done..span.start], &serde_json::Value::from(text).to_string()]);
            done = span.end;
        }
        (done > 0).then(|| masked + &args_json[done..])
    }

    /// A preview without the call's `secrets`.
    pub fn preview(&self, preview: &Preview, secrets: &Secrets) -> Preview {
        if !secrets.any() {
            return preview.clone();
        }
        let side = |text| self.mask(text, Style::File, secrets).into_owned();
        Preview { before: side(&preview.before), after: side(&preview.after) }
    }

    /// Prose without the call's `secrets`, or any that it shows by itself.
    pub fn text(&self, text: &str, secrets: &Secrets) -> String {
        self.mask(text, Style::Prose, secrets).into_owned()
    }

    fn recognise(&self, text: &str, style: Style) -> Vec<Range<usize>> {
        // Most keys and values are one short word, which neither assigns a secret nor has the shape of one.
        if text.len() < shapes::SHORTEST_WORD && !text.bytes().any(|byte| b" :=<".contains(&byte)) {
            return Vec::new();
        }
        let mut spans = assignments::find(&self.names, text, style);
        spans.extend(shapes::find(text));
        spans
    }

    /// Every search looks at the text as it was given, so that masking one secret hides no other's name.
    fn mask<'a>(&self, text: &'a str, style: Style, secrets: &Secrets) -> Cow<'a, str> {
        let Some(mut spans) = secrets.find(text, style) else { return MASK.to_owned().into() };
        spans.extend(self.recognise(text, style));
        spans.sort_unstable_by_key(|span| span.start);
        let mut masked = String::new();
        let mut done = None;
        for span in spans {
            if done.is_none_or(|done| span.start > done) {
                masked.extend([&text[done.unwrap_or(0)..span.start], MASK]);
            }
            done = done.max(Some(span.end));
        }
        done.map_or(text.into(), |done| (masked + &text[done..]).into())
    }
}
