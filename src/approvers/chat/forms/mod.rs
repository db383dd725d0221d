//! The forms behind a card's further buttons, and the answers that they come to. An error is a sentence for the person.

pub mod change;
pub mod several;
pub mod standing;

use super::Entries;

fn entry<'a>(entries: &'a Entries, name: &str) -> Option<&'a str> {
    entries.get(name)?.first().map(String::as_str)
}
