//! Canonical arguments: RFC 8785, except that an integer literal keeps all its digits.

use std::{borrow::Cow, collections::BTreeMap, fmt, fmt::Write};

use json_event_parser::{JsonEvent, SliceJsonParser};

use super::limits::{self, OverLimit};

/// The most characters in the canonical spelling of a double.
const LONGEST_DOUBLE: usize = 25;

/// A JSON value whose numbers are spelt, and whose keys are ordered, canonically.
///
/// Arguments at their limit may hold two million values, so a value takes three words and keeps no spare capacity.
#[derive(Debug, PartialEq)]
pub enum Json<'a> {
    Null,
    Bool(bool),
    Number(Number<'a>),
    String(Cow<'a, str>),
    Array(Box<[Json<'a>]>),
    Object(Box<[(Cow<'a, str>, Json<'a>)]>),
}

/// It is displayed in its canonical spelling.
#[derive(Debug, PartialEq)]
pub enum Number<'a> {
    /// The digits of an integer literal, however many.
    Integer(&'a str),
    /// Any other literal. It is finite, and may be whole.
    Double(f64),
}

impl<'a> Number<'a> {
    fn parse(literal: &'a str) -> Result<Self, ArgsError> {
        if literal != "-0" && !literal.contains(['.', 'e', 'E']) {
            return Ok(Self::Integer(literal));
        }
        literal.parse::<f64>().ok().filter(|value| value.is_finite()).map(Self::Double).ok_or(ArgsError::Infinite)
    }
}

impl fmt::Display for Number<'_> {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        match self {
            Self::Integer(digits) => f.write_str(digits),
            Self::Double(value) => f.write_str(ryu_js::Buffer::new().format_finite(*value)),
        }
    }
}

/// None of these quotes a value, which could be a secret.
#[derive(Debug, PartialEq, Eq, thiserror::Error)]
pub enum ArgsError {
    #[error("args_json is not valid JSON: the mistake is at byte {0}")]
    Syntax(u64),
    #[error("args_json must be a JSON object")]
    NotAnObject,
    #[error("args_json has the repeated key {0:?}")]
    RepeatedKey(String),
    #[error("args_json holds a number that is too large for a double")]
    Infinite,
    #[error("args_json is over the limit of {} levels deep", limits::ARGS_DEPTH)]
    TooDeep,
    #[error(transparent)]
    TooLarge(#[from] OverLimit),
}

impl<'a> Json<'a> {
    /// Reads a call's arguments. Empty text means `{}`.
    pub fn parse_args(text: &'a str) -> Result<Self, ArgsError> {
        if text.is_empty() {
            return Ok(Self::Object(Box::default()));
        }
        let mut parser = Parser { events: SliceJsonParser::new(text.as_bytes()), end: text.len() as u64 };
        let JsonEvent::StartObject = parser.next()? else { return Err(ArgsError::NotAnObject) };
        let args = parser.object(1)?;
        match parser.events.next() {
            None => Ok(args),
            Some(Err(error)) => Err(ArgsError::Syntax(error.location().start.offset)),
            Some(Ok(_)) => Err(ArgsError::Syntax(parser.end)),
        }
    }

    /// Applies a JSON merge patch (RFC 7386).
    #[must_use]
    pub fn patched(self, patch: Self) -> Self {
        let Self::Object(changes) = patch else { return patch };
        let mut members = if let Self::Object(members) = self { BTreeMap::from_iter(members) } else { BTreeMap::new() };
        for (key, change) in changes {
            let old = members.remove(&key).unwrap_or(Self::Null);
            if change != Self::Null {
                members.insert(key, old.patched(change));
            }
        }
        let mut members = Vec::from_iter(members);
        sort_members(&mut members);
        Self::Object(members.into())
    }

    pub fn canonical(&self) -> String {
        let mut text = String::with_capacity(self.length_without_escapes());
        self.write(&mut text);
        text
    }

    /// An upper bound on the canonical text's length. Reserving it at once avoids growing by doubling, which could take
    /// twice the memory.
    fn length_without_escapes(&self) -> usize {
        match self {
            Self::Null | Self::Bool(_) => "false".len(),
            Self::Number(Number::Integer(digits)) => digits.len(),
            Self::Number(Number::Double(_)) => LONGEST_DOUBLE,
            Self::String(text) => text.len() + 2,
            Self::Array(items) => 2 + items.iter().map(|item| item.length_without_escapes() + 1).sum::<usize>(),
            Self::Object(members) => {
                2 + members.iter().map(|(key, value)| key.len() + 4 + value.length_without_escapes()).sum::<usize>()
            }
        }
    }

    fn write(&self, out: &mut String) {
        match self {
            Self::Null => out.push_str("null"),
            Self::Bool(value) => out.push_str(if *value { "true" } else { "false" }),
            Self::Number(number) => write!(out, "{number}").unwrap_or_default(),
            Self::String(text) => write_string(text, out),
            Self::Array(items) => write_list(items, ['[', ']'], out, |item, out| item.write(out)),
            Self::Object(members) => write_list(members, ['{', '}'], out, |(key, value), out| {
                write_string(key, out);
                out.push(':');
                value.write(out);
            }),
        }
    }
}

fn sort_members(members: &mut [(Cow<'_, str>, Json<'_>)]) {
    members.sort_unstable_by(|(a, _), (b, _)| a.encode_utf16().cmp(b.encode_utf16()));
}

fn write_list<T>(items: &[T], [open, close]: [char; 2], out: &mut String, write: impl Fn(&T, &mut String)) {
    out.push(open);
    for (index, item) in items.iter().enumerate() {
        if index > 0 {
            out.push(',');
        }
        write(item, out);
    }
    out.push(close);
}

fn write_string(text: &str, out: &mut String) {
    // The scan has no early exit, which lets the compiler check many bytes at a time.
    if text.bytes().fold(false, |found, byte| found | (byte < 0x20) | (byte == b'"') | (byte == b'\\')) {
        // serde_json escapes exactly what RFC 8785 does, and spells it the same way.
        out.push_str(&serde_json::Value::from(text).to_string());
    } else {
        out.push('"');
        out.push_str(text);
        out.push('"');
    }
}

struct Parser<'a> {
    events: SliceJsonParser<'a>,
    end: u64,
}

impl<'a> Parser<'a> {
    fn next(&mut self) -> Result<JsonEvent<'a>, ArgsError> {
        let event = self.events.next().ok_or(ArgsError::Syntax(self.end))?;
        event.map_err(|error| ArgsError::Syntax(error.location().start.offset))
    }

    /// The value that begins with `first`, inside `depth` containers.
    fn value(&mut self, first: JsonEvent<'a>, depth: usize) -> Result<Json<'a>, ArgsError> {
        match first {
            JsonEvent::Null => Ok(Json::Null),
            JsonEvent::Boolean(value) => Ok(Json::Bool(value)),
            JsonEvent::Number(Cow::Borrowed(literal)) => Number::parse(literal).map(Json::Number),
            // The parser lends every number from the text, since none has an escape to undo.
            JsonEvent::Number(Cow::Owned(_)) => Err(ArgsError::Syntax(self.end)),
            JsonEvent::String(text) => Ok(Json::String(text)),
            _ if depth >= limits::ARGS_DEPTH => Err(ArgsError::TooDeep),
            JsonEvent::StartArray => self.array(depth + 1),
            JsonEvent::StartObject => self.object(depth + 1),
            JsonEvent::EndArray | JsonEvent::EndObject | JsonEvent::ObjectKey(_) => Err(ArgsError::Syntax(self.end)),
        }
    }

    fn array(&mut self, depth: usize) -> Result<Json<'a>, ArgsError> {
        let mut items = Vec::new();
        loop {
            match self.next()? {
                JsonEvent::EndArray => return Ok(Json::Array(without_spare_capacity(items))),
                first => items.push(self.value(first, depth)?),
            }
        }
    }

    fn object(&mut self, depth: usize) -> Result<Json<'a>, ArgsError> {
        let mut members = Vec::with_capacity(if depth == 1 { 8 } else { 0 });
        while let JsonEvent::ObjectKey(key) = self.next()? {
            let first = self.next()?;
            members.push((key, self.value(first, depth)?));
        }
        sort_members(&mut members);
        match members.windows(2).find(|pair| pair[0].0 == pair[1].0) {
            Some(pair) => Err(ArgsError::RepeatedKey(pair[0].0.chars().take(64).collect())),
            None => Ok(Json::Object(without_spare_capacity(members))),
        }
    }
}

/// Shrinking a short list in place would leave a gap too small for the next one to use, so it is moved instead.
fn without_spare_capacity<T>(mut items: Vec<T>) -> Box<[T]> {
    if items.len() > 1024 {
        return items.into_boxed_slice();
    }
    let mut exact = Vec::with_capacity(items.len());
    exact.append(&mut items);
    exact.into_boxed_slice()
}

#[cfg(test)]
mod tests;
