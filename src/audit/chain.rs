//! The hash chain. A line's hash is the SHA-256 of its bytes up to `,"hash":`.
//!
//! Retained events also name the retained event before them. When retention thins a segment, that
//! second chain shows that nothing but checks was taken out.

use std::{io, ops::Range};

use chrono::SecondsFormat;
use sayso_core::{digest::sha256_digits, time::Time};

use super::Event;

/// A SHA-256 hash, as hexadecimal digits.
pub type Hash = [u8; 64];

/// How many bytes a buffer of lines keeps between writes.
pub const KEPT_BUFFER: usize = 128 << 10;
/// Most events take fewer bytes than this.
const USUAL_EVENT: usize = 1024;

const START: &[u8] = br#"{"sequence":"#;
const MORE: &[u8] = br#","more":true"#;
const RETAINED: &[u8] = br#","previous_lasting":""#;
const PREVIOUS: &[u8] = br#","previous_hash":""#;
const HASH: &[u8] = br#","hash":""#;

/// The end of a chain.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub struct Head {
    pub sequence: u64,
    pub hash: Hash,
    /// The hash of the last retained event.
    pub retained: Hash,
}

/// Events as JSON, waiting for their places in a chain. After a crash, each group of them is either whole or gone.
#[derive(Default)]
pub struct Unsealed {
    json: Vec<u8>,
    lines: Vec<UnsealedLine>,
}

struct UnsealedLine {
    /// Where its fields are in the JSON, without the braces around them.
    fields: Range<usize>,
    more: bool,
    retained: bool,
}

/// A time in the journal's format. It is formatted once for all the lines of a write.
pub struct FormattedTime(String);

impl FormattedTime {
    pub fn of(time: Time) -> Self {
        Self(time.to_rfc3339_opts(SecondsFormat::Micros, true))
    }
}

/// The chain's own fields of one line, whose hash has been checked.
#[derive(Clone, Copy)]
pub struct ChainLink {
    pub sequence: u64,
    /// Whether the next line belongs to the same group. Recovery keeps a group whole or not at all.
    pub more: bool,
    /// Only a retained event has this: the hash of the retained event before it.
    pub previous_retained: Option<Hash>,
    previous: Hash,
    pub hash: Hash,
}

impl Unsealed {
    pub fn group(events: &[Event]) -> io::Result<Self> {
        let mut group = Self::default();
        for (index, event) in events.iter().enumerate() {
            group.push_line(event, index + 1 < events.len())?;
        }
        Ok(group)
    }

    /// Adds an event as a group of its own.
    pub fn push(&mut self, event: &Event) -> io::Result<()> {
        self.push_line(event, false)
    }

    fn push_line(&mut self, event: &Event, more: bool) -> io::Result<()> {
        let start = self.json.len();
        self.json.reserve(USUAL_EVENT);
        serde_json::to_writer(&mut self.json, event)?;
        self.lines.push(UnsealedLine { fields: start + 1..self.json.len() - 1, more, retained: event.is_retained() });
        Ok(())
    }

    pub fn is_empty(&self) -> bool {
        self.lines.is_empty()
    }

    /// Keeps enough of its memory for an ordinary batch.
    pub fn clear(&mut self) {
        self.lines.clear();
        self.json.clear();
        self.json.shrink_to(KEPT_BUFFER);
    }
}

impl Head {
    pub const EMPTY: Self = Self { sequence: 0, hash: [b'0'; 64], retained: [b'0'; 64] };

    pub fn from_text(sequence: u64, hash: &str, retained: &str) -> Option<Self> {
        Some(Self { sequence, hash: hash.as_bytes().try_into().ok()?, retained: retained.as_bytes().try_into().ok()? })
    }

    /// Returns `hash` and `retained` as text, in that order.
    pub fn text(&self) -> [&str; 2] {
        [&self.hash, &self.retained].map(|hash| str::from_utf8(hash).unwrap_or_default())
    }

    /// Appends the events to `out` as lines, and returns the new head.
    pub fn seal(mut self, chain: &str, time: &FormattedTime, events: &Unsealed, out: &mut Vec<u8>) -> io::Result<Self> {
        let push_hash = |out: &mut Vec<u8>, key: &[u8], hash: &Hash| {
            [key, hash, b"\""].iter().for_each(|part| out.extend_from_slice(part));
        };
        for line in &events.lines {
            let start = out.len();
            self.sequence += 1;
            out.extend_from_slice(START);
            serde_json::to_writer(&mut *out, &self.sequence)?;
            [r#","chain":""#, chain, r#"","time":""#, &time.0, r#"","#]
                .iter()
                .for_each(|part| out.extend_from_slice(part.as_bytes()));
            out.extend_from_slice(&events.json[line.fields.clone()]);
            if line.more {
                out.extend_from_slice(MORE);
            }
            if line.retained {
                push_hash(out, RETAINED, &self.retained);
            }
            push_hash(out, PREVIOUS, &self.hash);
            self.hash = sha256_digits(&out[start..]);
            if line.retained {
                self.retained = self.hash;
            }
            push_hash(out, HASH, &self.hash);
            out.extend_from_slice(b"}\n");
        }
        Ok(self)
    }

    /// Returns the head that `link` claims to follow. Nothing here checks that claim.
    pub fn before(link: &ChainLink) -> Self {
        let retained = link.previous_retained.unwrap_or(Self::EMPTY.retained);
        Self { sequence: link.sequence - 1, hash: link.previous, retained }
    }

    /// Returns the head after `link`. If the journal is `thinned`, checks may be missing before it.
    pub fn follow(self, link: &ChainLink, thinned: bool) -> Result<Self, String> {
        let expected = self.sequence + 1;
        let found = link.sequence;
        // No later hash would cover a check just before a gap, so the events on both sides of a gap must be retained.
        let skips_checks =
            thinned && found > expected && link.previous_retained.is_some() && self.hash == self.retained;
        if found != expected && !skips_checks {
            return Err(format!("expected event {expected} but found event {found}: lines were removed or moved"));
        }
        if (!skips_checks && link.previous != self.hash) || link.previous_retained.is_some_and(|h| h != self.retained) {
            return Err(format!("event {found} does not follow from the one before: that was changed or removed"));
        }
        let retained = if link.previous_retained.is_some() { link.hash } else { self.retained };
        Ok(Self { sequence: found, hash: link.hash, retained })
    }
}

impl ChainLink {
    /// Reads a whole line, with its line feed.
    pub fn parse(line: &[u8]) -> Result<Self, String> {
        let (link, hashed) = Self::fields(line).ok_or(match line.ends_with(b"\r\n") {
            true => "the line ends in CRLF: the file was converted, so use an exact copy",
            false => "this is not a journal line",
        })?;
        if sha256_digits(hashed) != link.hash {
            return Err(format!("event {} does not match its hash: the line was changed", link.sequence));
        }
        Ok(link)
    }

    /// Parses the whole event from the line that this link came from.
    pub fn event(&self, line: &[u8]) -> Result<Event, String> {
        serde_json::from_slice(line).map_err(|_| format!("event {} is unreadable", self.sequence))
    }

    /// This does not check the line's hash, so it is only for lines that have been checked before.
    pub fn is_retained(line: &[u8]) -> bool {
        Self::fields(line).is_some_and(|(link, _)| link.previous_retained.is_some())
    }

    fn fields(line: &[u8]) -> Option<(Self, &[u8])> {
        let (hashed, hash) = pop_hash(line.strip_suffix(b"}\n")?, HASH)?;
        let (rest, previous) = pop_hash(hashed, PREVIOUS)?;
        let (rest, previous_retained) =
            pop_hash(rest, RETAINED).map_or((rest, None), |(rest, hash)| (rest, Some(hash)));
        let digits = rest.strip_prefix(START)?.split(|byte| *byte == b',').next()?;
        let sequence = str::from_utf8(digits).ok()?.parse().ok().filter(|number| (1..u64::MAX).contains(number))?;
        Some((Self { sequence, more: rest.ends_with(MORE), previous_retained, previous, hash }, hashed))
    }
}

fn pop_hash<'a>(text: &'a [u8], key: &[u8]) -> Option<(&'a [u8], Hash)> {
    let (rest, hash) = text.strip_suffix(b"\"")?.split_last_chunk()?;
    Some((rest.strip_suffix(key)?, *hash))
}
