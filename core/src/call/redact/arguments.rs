//! The places in canonical arguments that may need masking. It reads the text, so it needs no tree and copies little.

use std::{borrow::Cow, iter, ops::Range};

use super::names::{Names, is_pair_name};

pub enum Part {
    /// A value of any type whose name says that it is a secret.
    Secret,
    /// Any other string, key or number.
    Scalar,
}

/// The parts come in the order of the text, and none lies inside another.
pub fn parts(names: &Names, json: &str) -> impl Iterator<Item = (Range<usize>, Part)> {
    let mut search = Search { names, tokens: Tokens { json, at: 0 }, named: Vec::new() };
    search.value();
    search.named.sort_unstable_by_key(|span| span.start);
    let mut named = search.named.into_iter().peekable();
    let mut tokens = Tokens { json, at: 0 };
    iter::from_fn(move || {
        loop {
            let token = tokens.next()?;
            while named.next_if(|span| span.start < token.start).is_some() {}
            if let Some(span) = named.next_if(|span| span.start == token.start) {
                tokens.at = span.end;
                return Some((span, Part::Secret));
            }
            if is_scalar(&json[token.clone()]) {
                return Some((token, Part::Scalar));
            }
        }
    })
}

/// The strings and numbers in a value, without its keys.
pub fn values(json: &str) -> impl Iterator<Item = Cow<'_, str>> {
    Tokens { json, at: 0 }
        .filter(|token| is_scalar(&json[token.clone()]) && !json[token.end..].starts_with(':'))
        .map(|token| decoded(&json[token]))
}

/// A string's content. Anything else stays as it is.
pub fn decoded(token: &str) -> Cow<'_, str> {
    match token.strip_prefix('"').and_then(|rest| rest.strip_suffix('"')) {
        Some(content) if content.contains('\\') => serde_json::from_str(token).map_or(content.into(), Cow::Owned),
        content => content.unwrap_or(token).into(),
    }
}

fn is_scalar(token: &str) -> bool {
    token.starts_with(|c: char| c == '"' || c == '-' || c.is_ascii_digit())
}

/// The brackets, strings and literals of JSON that has no white space.
struct Tokens<'a> {
    json: &'a str,
    at: usize,
}

impl Iterator for Tokens<'_> {
    type Item = Range<usize>;

    fn next(&mut self) -> Option<Range<usize>> {
        let bytes = self.json.as_bytes();
        let start = self.at + usize::from(matches!(bytes.get(self.at)?, b',' | b':'));
        let mut end = start + 1;
        match bytes.get(start)? {
            b'[' | b']' | b'{' | b'}' => {}
            b'"' => loop {
                end += memchr::memchr2(b'"', b'\\', bytes.get(end..)?)? + 1;
                if bytes[end - 1] == b'"' {
                    break;
                }
                end += 1;
            },
            _ => end += bytes[end..].iter().take_while(|byte| !b",]}".contains(byte)).count(),
        }
        self.at = end;
        Some(start..end)
    }
}

struct Search<'a> {
    names: &'a Names,
    tokens: Tokens<'a>,
    /// The values that are named as secrets.
    named: Vec<Range<usize>>,
}

impl Search<'_> {
    /// Reads one value, unless its container ends first. The limit on the arguments' depth bounds the recursion.
    fn value(&mut self) -> Option<Range<usize>> {
        let first = self.tokens.next()?;
        match &self.tokens.json[first.clone()] {
            "]" | "}" => return None,
            "[" => self.array(),
            "{" => self.object(),
            _ => {}
        }
        Some(first.start..self.tokens.at)
    }

    /// An array may be a command line, where a secret follows its flag: `["--password", "..."]`.
    fn array(&mut self) {
        let mut follows_flag = false;
        while let Some(item) = self.value() {
            let text = &self.tokens.json[item.clone()];
            if follows_flag && !text.starts_with("\"-") {
                self.named.push(item);
            }
            follows_flag = text.starts_with("\"--") && self.names.is_secret_flag(&decoded(text));
        }
    }

    fn object(&mut self) {
        let json = self.tokens.json;
        let mut is_secret_pair = false;
        let mut pair_values = Vec::new();
        while let Some(key) = self.value()
            && let Some(value) = self.value()
        {
            let key = decoded(&json[key]);
            let text = &json[value.clone()];
            is_secret_pair |= is_pair_name(&key) && text.starts_with('"') && self.names.is_secret(&decoded(text));
            if matches!(text, "null" | "true" | "false") {
                continue;
            }
            if self.names.is_secret(&key) {
                self.named.push(value);
            } else if key.eq_ignore_ascii_case("value") {
                pair_values.push(value);
            }
        }
        if is_secret_pair {
            self.named.extend(pair_values);
        }
    }
}
