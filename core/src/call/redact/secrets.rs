//! The values that were recognised in a call, and where else they stand.

use std::{collections::BTreeSet, ops::Range, sync::OnceLock};

use aho_corasick::{AhoCorasick, AhoCorasickKind};

use super::{arguments::decoded, assignments::without_scheme};

/// Shorter secrets would match ordinary text.
const SHORTEST: usize = 4;
/// A longer secret is sought in pieces of this length, which bounds the matches that can end at one byte.
const PIECE: usize = 64;
/// Past this many bytes of pieces, a search would cost more than the call.
const MOST_SOUGHT: usize = 128 * 1024;

#[derive(Default)]
pub struct Secrets {
    any: bool,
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
    pub(super) fn add(&mut self, written: &str) {
        self.any = true;
        let value = decoded(written.trim());
        let value = value.trim_matches(['"', '\'', '\\']);
        self.seek(without_scheme(value));
        if value.contains('%') {
            self.seek(&percent_encoding::percent_decode_str(value).decode_utf8_lossy());
        }
        if value.contains(|c| c < ' ' || c == '"' || c == '\\') {
            let spelt = serde_json::Value::from(value).to_string();
            self.seek(&spelt[1..spelt.len() - 1]);
        }
        if written.contains('\n') || written.starts_with(['[', '{']) {
            for entry in value.split(['\n', ',']) {
                let item = entry.split_once(": ").or(entry.split_once("\":")).map_or(entry, |(_, item)| item);
                self.seek(item.trim_matches(|c: char| c.is_whitespace() || "\"'[]{}+-".contains(c)));
            }
        }
    }

    fn seek(&mut self, value: &str) {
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

    /// Where they are in `text`. `None` where it is too much work to tell, and the text must go whole.
    pub(super) fn find(&self, text: &str) -> Option<Vec<Range<usize>>> {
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
