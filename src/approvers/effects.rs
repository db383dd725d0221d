//! A call's effects in words, and its labels, as every place that shows a call puts them.

use std::collections::BTreeMap;

use crate::client::escape::{self, truncate};

/// The characters of the effects, or of one label's value, that fit a line of a list.
const BRIEF_CHARS: usize = 120;

/// Returns one sentence with a line for each effect, which is not yet escaped: `It would run make`, `and write /etc/x`.
pub fn lines(effects: &[String]) -> Vec<String> {
    let line = |(index, effect): (usize, &String)| match index {
        0 => format!("It would {effect}"),
        // The sidecar ends a long list with `and 3 more`.
        _ if effect.starts_with("and ") => effect.clone(),
        _ => format!("and {effect}"),
    };
    effects.iter().enumerate().map(line).collect()
}

pub fn escaped_lines(effects: &[String]) -> Vec<String> {
    lines(effects).iter().map(|line| escape::text(line).into_owned()).collect()
}

/// Returns the start of the sentence on one line, which is not yet escaped.
pub fn brief(effects: &[String]) -> String {
    truncate(&lines(effects).join(", "), BRIEF_CHARS)
}

/// Returns each label as `name=value`, escaped.
pub fn labels(labels: &BTreeMap<String, String>) -> Vec<String> {
    labels.iter().map(|(name, value)| label(name, value)).collect()
}

/// Like [`labels`], with long values cut.
pub fn brief_labels(labels: &BTreeMap<String, String>) -> Vec<String> {
    labels.iter().map(|(name, value)| label(name, &truncate(value, BRIEF_CHARS))).collect()
}

fn label(name: &str, value: &str) -> String {
    format!("{}={}", escape::word(name), escape::word(value))
}
