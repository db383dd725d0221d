//! Reading the files that people write.

use std::{fmt, fs::File, io, io::Read, path::Path};

use serde::{Deserializer, de};

/// A UTF-8 file without its byte-order mark. One past `limit` bytes is refused.
pub fn read_text(path: &Path, limit: u64) -> io::Result<String> {
    let mut bytes = Vec::new();
    File::open(path)?.take(limit + 1).read_to_end(&mut bytes)?;
    if bytes.len() as u64 > limit {
        return Err(io::Error::other(format!("the file is over the limit of {}", bytesize::ByteSize(limit))));
    }
    let text = String::from_utf8(bytes).map_err(|_| io::Error::other("the file is not UTF-8; save it as UTF-8"))?;
    Ok(text.trim_start_matches('\u{feff}').to_owned())
}

/// Deserialises a value from its text, so that a mistake is reported where the value stands.
pub fn from_text<'de, D: Deserializer<'de>, T>(
    deserializer: D,
    expected: &'static str,
    parse: fn(&str) -> Result<T, String>,
) -> Result<T, D::Error> {
    struct Text<T>(&'static str, fn(&str) -> Result<T, String>);

    impl<T> de::Visitor<'_> for Text<T> {
        type Value = T;

        fn expecting(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
            f.write_str(self.0)
        }

        fn visit_str<E: de::Error>(self, text: &str) -> Result<T, E> {
            self.1(text).map_err(E::custom)
        }
    }

    deserializer.deserialize_string(Text(expected, parse))
}

/// "did you mean `x`?", or the list of choices where none is close.
pub fn likely_fix(word: &str, choices: &[&str]) -> String {
    match closest(word, choices) {
        Some(choice) => format!("did you mean `{choice}`?"),
        None => format!("use one of: {}", choices.join(", ")),
    }
}

/// The choice that `word` may be a misspelling of.
pub fn closest<'a>(word: &str, choices: &[&'a str]) -> Option<&'a str> {
    let word: String = word.trim().to_lowercase().chars().take(64).collect();
    let distance = |choice: &str| strsim::damerau_levenshtein(&word, &choice.to_lowercase());
    let closest = choices.iter().copied().min_by_key(|choice| distance(choice));
    closest.filter(|choice| distance(choice) <= choice.len() / 3)
}
