//! Reads YAML so that a mistake names its line and key.

use serde::{
    Deserialize, Deserializer,
    de::{self, DeserializeOwned},
};

use super::error::{Mistake, key_of};

pub const FILE_LIMIT: u64 = 4 << 20;

/// `least` is the smallest valid content, which the error for an empty file suggests. As in YAML 1.2, `no` is text and
/// not a boolean.
pub fn parse<T: DeserializeOwned>(text: &str, least: &str) -> Result<T, Mistake> {
    let text = without_empty_documents(text);
    if text.split(['\r', '\n']).all(says_nothing) {
        return Err(Mistake::whole(format!("the file is empty; {least}")));
    }
    let mut track = serde_path_to_error::Track::new();
    // A file of tests may use one anchor in hundreds of cases. The limit on values bounds what aliases expand to.
    let budget = serde_saphyr::budget! { enforce_alias_anchor_ratio: false };
    let options = serde_saphyr::options! { strict_booleans: true, budget: budget };
    serde_saphyr::with_deserializer_from_str_with_options(text, options, |yaml| {
        T::deserialize(serde_path_to_error::Deserializer::new(yaml, &mut track))
    })
    .map_err(|error| Mistake::from_yaml(&error, key_of(&track.path())))
}

/// The text up to a closing `---` that has no content after it, as generators leave one.
pub fn without_empty_documents(text: &str) -> &str {
    let mut end = text.len();
    let mut line_start = text.len();
    for line in text.split_inclusive(['\r', '\n']).rev() {
        line_start -= line.len();
        if is_bare_marker(line) {
            end = line_start;
        } else if !says_nothing(line) {
            break;
        }
    }
    &text[..end]
}

/// A marker at the start of a line ends a document wherever it stands, even in a block of text.
fn is_bare_marker(line: &str) -> bool {
    let rest = line.strip_prefix("---").or_else(|| line.strip_prefix("..."));
    rest.is_some_and(|rest| !rest.starts_with('#') && says_nothing(rest))
}

fn says_nothing(line: &str) -> bool {
    line.trim().is_empty() || line.trim_start().starts_with('#')
}

/// A key that may be left out, but not left empty: a forgotten value must not mean the default.
pub fn written<'de, D: Deserializer<'de>, T: Deserialize<'de>>(deserializer: D) -> Result<Option<T>, D::Error> {
    let value = Option::deserialize(deserializer)?;
    value.map(Some).ok_or_else(|| de::Error::custom("the key has no value; give it one, or remove it"))
}
