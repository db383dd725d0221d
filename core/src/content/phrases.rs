//! Puts an agent's text into a phrase so that it cannot spell another. An approval can stand for equal phrases.

use std::borrow::Cow;

use ring::digest::{Context, SHA256};

/// A longer phrase is cut.
const LONGEST: usize = 300;
/// These join the parts of a phrase, as in `scale api in web`.
const LINKING_WORDS: [&str; 10] = ["and", "as", "at", "for", "from", "in", "matching", "on", "to", "with"];

/// The word itself if it is plain, and otherwise in quotes.
pub fn quoted(word: &str) -> Cow<'_, str> {
    let may_end_it = |c: char| c.is_whitespace() || matches!(c, '"' | '\'' | '\\' | ',');
    if word.is_empty() || word.contains(may_end_it) || LINKING_WORDS.contains(&word) {
        return in_quotes(word).into();
    }
    word.into()
}

/// Invisible characters stay as they are, since whatever shows a phrase marks and escapes those.
pub fn in_quotes(word: &str) -> String {
    format!("\"{}\"", word.replace('\\', r"\\").replace('"', "\\\""))
}

/// A phrase that is cut ends with a digest of the whole, so that it equals no other.
pub fn shortened(mut phrase: String) -> String {
    if phrase.len() > LONGEST {
        let whole = digest(&[&phrase]);
        phrase.truncate(phrase.floor_char_boundary(LONGEST));
        phrase = format!("{phrase}… {whole}");
    }
    phrase
}

/// It has 128 bits, since the agent chooses both of the texts that would have to collide.
pub fn digest(texts: &[&str]) -> String {
    let mut context = Context::new(&SHA256);
    for text in texts {
        context.update(&(text.len() as u64).to_be_bytes());
        context.update(text.as_bytes());
    }
    hex::encode(&context.finish().as_ref()[..16])
}
