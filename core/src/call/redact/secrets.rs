//! The values that were recognised in a call, and where else they stand.

use std::{collections::BTreeSet, ops::Range, sync::OnceLock};

use aho_corasick::{AhoCorasick, AhoCorasickKind};

use super::{Style, arguments::decoded, assignments::without_scheme};

/// Shorter secrets would match ordinary text.
const SHORTEST: usize = 4;
/// A longer secret is sought in pieces of this length, which bounds the matches that can end at one byte.
const PIECE: usize = 64;
/// Past this many bytes of pieces, a search would cost more than the call.
const MOST_SOUGHT: usize = 128 * 1024;

/// A value of lower-case letters that is no longer than this is likely to be an ordinary word as well.
const LONGEST_WORD: usize = 8;
/// A word of letters and digits that is this long is taken for key material.
const SHORTEST_KEY: usize = 10;
/// These members of a credential say whose it is or what it is for, and open nothing.
const LABELS: [&str; 5] = ["user", "username", "name", "host", "type"];

/// Where a secret was recognised.
#[derive(Clone, Copy, PartialEq, Eq)]
pub enum Origin {
    Preview,
    Other,
}

#[derive(Default)]
pub struct Secrets {
    any: bool,
    /// What is sought in the preview and in prose.
    all: Search,
    /// What is sought in the arguments. Phrases and ordinary words are left out unless the preview holds them, or an
    /// agent could erase its command from the audit by repeating it under a secret's name.
    in_arguments: Search,
}

#[derive(Default)]
struct Search {
    pieces: BTreeSet<String>,
    size: usize,
    /// The length of the shortest secret for which there was no room.
    unsought: Option<usize>,
    finder: OnceLock<Option<AhoCorasick>>,
}

impl Secrets {
    pub fn any(&self) -> bool {
        self.any
    }

    /// Takes a secret as it was written, with the forms in which another text may quote it.
    pub(super) fn add(&mut self, written: &str, origin: Origin) {
        self.any = true;
        let value = decoded(written.trim());
        let value = value.trim_matches(['"', '\'', '\\']);
        self.seek(without_scheme(value), origin);
        if value.contains('%') {
            self.seek(&percent_encoding::percent_decode_str(value).decode_utf8_lossy(), origin);
        }
        if value.contains(|c| c < ' ' || c == '"' || c == '\\') {
            let spelt = serde_json::Value::from(value).to_string();
            self.seek(&spelt[1..spelt.len() - 1], origin);
        }
        if written.contains('\n') || written.starts_with(['[', '{']) {
            for entry in value.split(['\n', ',']) {
                let (key, item) = entry.split_once(": ").or(entry.split_once("\":")).unwrap_or(("", entry));
                if !LABELS.contains(&bare(key)) {
                    self.seek(bare(item), origin);
                }
            }
        }
        if value.contains(' ') {
            value.split_whitespace().filter(|word| is_key_material(word)).for_each(|word| self.seek(word, origin));
        }
    }

    fn seek(&mut self, value: &str, origin: Origin) {
        self.all.add(value);
        let is_word = value.len() <= LONGEST_WORD && value.bytes().all(|byte| byte.is_ascii_lowercase());
        if origin == Origin::Preview || !(is_word || value.contains(char::is_whitespace)) {
            self.in_arguments.add(value);
        }
    }

    /// Where they are in `text`. `None` means that it is too much work to tell, so the text must be masked whole.
    pub(super) fn find(&self, text: &str, style: Style) -> Option<Vec<Range<usize>>> {
        if style == Style::Argument { self.in_arguments.find(text) } else { self.all.find(text) }
    }
}

/// A key or an item without the syntax of its list or object.
fn bare(text: &str) -> &str {
    text.trim_matches(|c: char| c.is_whitespace() || "\"'[]{}+-".contains(c))
}

fn is_key_material(word: &str) -> bool {
    word.len() >= SHORTEST_KEY
        && word.starts_with(|c: char| c.is_ascii_alphanumeric())
        && word.bytes().all(|byte| byte.is_ascii_alphanumeric() || b"+=".contains(&byte))
        && word.contains(|c: char| c.is_ascii_digit())
}

impl Search {
    fn add(&mut self, value: &str) {
        if value.len() < SHORTEST {
            return;
        }
        for start in (0..value.len()).step_by(PIECE) {
            // The last piece overlaps the one before it, so that it is not short.
            let start = start.min(value.len().saturating_sub(PIECE));
            let piece = &value[value.floor_char_boundary(start)..value.ceil_char_boundary(start + PIECE)];
            if self.pieces.contains(piece) {
                continue;
            }
            if self.size + piece.len() > MOST_SOUGHT {
                self.unsought = Some(self.unsought.map_or(value.len(), |shortest| shortest.min(value.len())));
                return;
            }
            self.size += piece.len();
            self.pieces.insert(piece.to_owned());
        }
    }

    fn find(&self, text: &str) -> Option<Vec<Range<usize>>> {
        let mut spans: Vec<Range<usize>> = Vec::new();
        if self.pieces.is_empty() || text.len() < SHORTEST {
            return Some(spans);
        }
        if self.unsought.is_some_and(|shortest| text.len() >= shortest) {
            return None;
        }
        // The default for a few patterns is a table with a row for each of their bytes, which is far larger.
        let build = || AhoCorasick::builder().kind(Some(AhoCorasickKind::ContiguousNFA)).build(&self.pieces).ok();
        for (count, found) in self.finder.get_or_init(build).as_ref()?.find_overlapping_iter(text).enumerate() {
            if count > text.len() {
                return None;
            }
            match spans.last_mut() {
                Some(last) if found.start() <= last.end => *last = last.start.min(found.start())..found.end(),
                _ => spans.push(found.range()),
            }
        }
        Some(spans)
    }
}
