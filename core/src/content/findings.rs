//! What has been found in a call, and the level that follows from it.

use std::{
    cmp::Reverse,
    collections::{BTreeMap, BTreeSet},
};

use crate::call::{Level, fixed_words};

fixed_words! {
    /// What one part of a call is. The highest of its parts decides the call's level.
    Kind {
        Read = "read",
        Confirm = "confirm",
        Unknown = "unknown",
        Credential = "credential",
        Opaque = "opaque",
        Destructive = "destructive",
    }
}

/// The bytes of text that the findings may hold. A call that has more to it is opaque.
const MOST_BYTES: usize = 1 << 20;
/// Text from the call is cut to this many bytes in an effect or a cause.
const LONGEST_PHRASE: usize = 300;

#[derive(Clone, Debug, PartialEq, Eq)]
pub struct Command {
    pub program: String,
    /// A word that only run time can fill in stays as it was written.
    pub args: Vec<String>,
}

#[derive(Clone, Debug, PartialEq, Eq)]
pub struct Content {
    pub commands: Vec<Command>,
    pub reads: BTreeSet<String>,
    pub writes: BTreeSet<String>,
    pub hosts: BTreeSet<String>,
    pub tables: BTreeSet<String>,
    /// Short, stable phrases for all that is more than a read inside the project, each with its kind.
    pub effects: BTreeMap<String, Kind>,
    /// It does not parse, or what it runs is decided at run time.
    pub opaque: bool,
    /// It hands out a credential.
    pub credential: bool,
    /// The highest kind among its parts.
    pub kind: Kind,
    /// Which part has that kind, and why. Empty for a read.
    pub cause: String,
    bytes: usize,
}

impl Default for Content {
    fn default() -> Self {
        Self::EMPTY
    }
}

impl Content {
    /// Of a tool whose entry names no argument.
    pub const EMPTY: Self = Self {
        commands: Vec::new(),
        reads: BTreeSet::new(),
        writes: BTreeSet::new(),
        hosts: BTreeSet::new(),
        tables: BTreeSet::new(),
        effects: BTreeMap::new(),
        opaque: false,
        credential: false,
        kind: Kind::Read,
        cause: String::new(),
        bytes: 0,
    };

    /// The level of a call that runs this, to a tool whose entry has the level `listed`.
    pub fn level(&self, listed: Level) -> Level {
        match self.kind {
            Kind::Read => Level::Read,
            Kind::Confirm => Level::Confirm,
            Kind::Unknown | Kind::Credential | Kind::Opaque => listed.max(Level::Confirm),
            Kind::Destructive => Level::Destructive,
        }
    }

    /// Takes on what another reading of the same call has found to be wary of.
    pub fn heed(&mut self, other: Self) {
        self.opaque |= other.opaque;
        self.credential |= other.credential;
        self.effects.extend(other.effects);
    }

    pub fn effects_by_gravity(&self) -> Vec<&str> {
        let mut effects: Vec<_> = self.effects.iter().collect();
        effects.sort_by_key(|(_, kind)| Reverse(**kind));
        effects.into_iter().map(|(effect, _)| effect.as_str()).collect()
    }

    /// Notes a part of this kind. `cause` names the part and says why, and is asked for only if no part is higher.
    pub(super) fn raise(&mut self, kind: Kind, cause: impl FnOnce() -> String) {
        self.opaque |= kind == Kind::Opaque;
        self.credential |= kind == Kind::Credential;
        if kind > self.kind {
            self.kind = kind;
            self.cause = shortened(cause(), 2 * LONGEST_PHRASE);
        }
    }

    /// Notes a part of this kind by its effect.
    pub(super) fn note(&mut self, kind: Kind, effect: String) {
        let effect = shortened(effect, LONGEST_PHRASE);
        self.raise(kind, || format!("it would {effect}"));
        if self.has_room(effect.len()) {
            let known = self.effects.entry(effect).or_insert(kind);
            *known = kind.max(*known);
        }
    }

    /// `why` completes "it is opaque, because".
    pub(super) fn note_opaque(&mut self, why: impl std::fmt::Display) {
        self.raise(Kind::Opaque, || why.to_string());
        self.effects.insert("do something that Sayso cannot read".into(), Kind::Opaque);
    }

    /// Counts text that is about to be kept. False, and the call is opaque, once there is too much.
    pub(super) fn has_room(&mut self, bytes: usize) -> bool {
        self.bytes += bytes + 32;
        if self.is_full() {
            self.note_opaque("it has too many parts to judge");
        }
        !self.is_full()
    }

    pub(super) fn is_full(&self) -> bool {
        self.bytes > MOST_BYTES
    }
}

fn shortened(mut text: String, most: usize) -> String {
    if text.len() > most {
        text.truncate(text.floor_char_boundary(most));
        text.push('…');
    }
    text
}
