//! Half of a UTF-16 pair, as a JSON escape. JavaScript writes one where text was cut in the middle of an emoji.
//! JSON's grammar allows it, but it is no character, and programs disagree on what it means.

use std::{borrow::Cow, iter};

const ESCAPE_LENGTH: usize = r"\ud83d".len();

#[derive(Debug, thiserror::Error)]
#[error("a lone surrogate, \\u{unit:04x}, at byte {offset}: half of a character, as when text is cut inside an emoji")]
pub struct LoneSurrogate {
    unit: u16,
    offset: usize,
}

impl LoneSurrogate {
    pub fn find(json: &str) -> Option<Self> {
        all(json).next()
    }

    /// Puts U+FFFD in the place of each, as encoding the text in UTF-8 does.
    pub fn replace_all(json: &str) -> Cow<'_, str> {
        let mut replaced = Cow::from(json);
        for Self { offset, .. } in all(json) {
            replaced.to_mut().replace_range(offset..offset + ESCAPE_LENGTH, r"\ufffd");
        }
        replaced
    }
}

fn all(json: &str) -> impl Iterator<Item = LoneSurrogate> {
    let unit_at = |at: usize| u16::from_str_radix(json.get(at..at + ESCAPE_LENGTH)?.strip_prefix(r"\u")?, 16).ok();
    let mut at = 0;
    iter::from_fn(move || {
        loop {
            let offset = at + memchr::memchr(b'\\', json.as_bytes().get(at..)?)?;
            at = offset + 2;
            match unit_at(offset) {
                Some(0xd800..0xdc00) if matches!(unit_at(offset + ESCAPE_LENGTH), Some(0xdc00..0xe000)) => {
                    at = offset + 2 * ESCAPE_LENGTH;
                }
                Some(unit @ 0xd800..0xe000) => return Some(LoneSurrogate { unit, offset }),
                _ => {}
            }
        }
    })
}

#[cfg(test)]
mod tests {
    use proptest::prelude::*;

    use super::*;
    use crate::testing::seeded;

    proptest! {
        #![proptest_config(seeded(500))]

        #[test]
        fn replacing_agrees_with_the_standard_library(
            units in prop::collection::vec(prop::sample::select(vec![0x5c, 0xe9, 0xd800, 0xdbff, 0xdc00, 0xdfff]), 0..6)
        ) {
            let escapes: String = units.iter().map(|unit| format!(r"\u{unit:04X}")).collect();
            let json = format!(r#""é\\ud83d{escapes}""#);
            let read: String = serde_json::from_str(&LoneSurrogate::replace_all(&json)).unwrap();
            prop_assert_eq!(read, format!(r"é\ud83d{}", String::from_utf16_lossy(&units)));
            prop_assert_eq!(LoneSurrogate::find(&json).is_some(), String::from_utf16(&units).is_err());
        }
    }
}
