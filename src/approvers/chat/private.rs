//! A message that one person alone sees: what became of their answer, or a form that asks for more of it.
//!
//! Forms are messages and not dialogs. A dialog must open within seconds of its click, and in Google Chat in the
//! response to it, which neither a slow sidecar nor a bot that forwards events could promise.

use std::collections::HashMap;

use super::{
    Button,
    card::{MAX_ESCAPED_BYTES, escaped_size},
};
use crate::client::escape;

/// All its text is escaped.
#[derive(Default)]
pub struct PrivateMessage {
    pub text: String,
    /// Labelled texts of several lines, whose indentation matters.
    pub passages: Vec<(&'static str, String)>,
    pub inputs: Vec<Input>,
    pub buttons: Vec<Button>,
    /// What a click on any of the buttons sends back.
    pub value: String,
    /// A console link, which nobody else may see.
    pub link: Option<String>,
}

pub struct Input {
    pub name: &'static str,
    pub label: &'static str,
    pub kind: InputKind,
}

pub enum InputKind {
    Text,
    /// The first is chosen to begin with.
    OneOf(Vec<InputOption>),
    /// None is chosen to begin with.
    AnyOf(Vec<InputOption>),
}

pub struct InputOption {
    pub label: String,
    pub value: String,
}

impl InputOption {
    /// The most that Slack takes in a label.
    pub const MAX_CHARS: usize = 75;
}

/// What a person typed or chose, by the name of each input.
pub type Entries = HashMap<String, Vec<String>>;

impl PrivateMessage {
    /// Escapes the text.
    pub fn saying(text: &str) -> Self {
        Self { text: escape::truncate(&escape::text(text), 1_000), ..Self::default() }
    }

    /// Whether both services can show all of its passages.
    pub fn fits(&self) -> bool {
        self.passages.iter().map(|(_, text)| escaped_size(text)).sum::<usize>() <= MAX_ESCAPED_BYTES
    }
}
