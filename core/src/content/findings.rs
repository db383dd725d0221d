//! What has been found in a call, and the level that follows from it.

use std::{
    cmp::Reverse,
    collections::{BTreeMap, BTreeSet},
};

use super::PathUse;
use super::phrases::{digest, shortened};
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
    /// Those of `reads` whose files below are read too.
    pub searches: BTreeSet<String>,
    pub writes: BTreeSet<String>,
    /// The paths that a host could resolve.
    pub paths: Vec<PathUse>,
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
    /// Some phrase leaves open what the call does.
    is_vague: bool,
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
        searches: BTreeSet::new(),
        writes: BTreeSet::new(),
        paths: Vec::new(),
        hosts: BTreeSet::new(),
        tables: BTreeSet::new(),
        effects: BTreeMap::new(),
        opaque: false,
        credential: false,
        kind: Kind::Read,
        cause: String::new(),
        bytes: 0,
        is_vague: false,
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

    /// `cause` names the part and says why, and is asked for only if no part is higher. This is private so that no part
    /// can count without leaving a phrase.
    fn raise(&mut self, kind: Kind, cause: impl FnOnce() -> String) {
        self.opaque |= kind == Kind::Opaque;
        self.credential |= kind == Kind::Credential;
        if kind > self.kind {
            self.kind = kind;
            self.cause = shortened(cause());
        }
    }

    /// Notes a part of this kind by its effect.
    pub(super) fn note(&mut self, kind: Kind, effect: String) {
        self.raise(kind, || format!("it would {effect}"));
        self.keep(kind, effect);
    }

    /// The same, where `summary` says better than the effect why the part has that kind.
    pub(super) fn note_as(&mut self, kind: Kind, summary: &str, effect: String) {
        self.raise(kind, || format!("it would {summary}"));
        self.keep(kind, effect);
    }

    /// Notes that calls which do different things could have the same phrases, as two that `write $file` do.
    pub(super) fn note_vagueness(&mut self) {
        self.is_vague = true;
    }

    /// Gives a vague call a phrase that only a call with the same `texts` has.
    pub(super) fn tie_to(&mut self, texts: &[&str]) {
        if self.is_vague {
            self.keep(Kind::Read, format!("do what only this call's text shows ({})", digest(texts)));
        }
    }

    /// Adds `ending` to each phrase that has been noted since `earlier` was taken out of `effects`, and puts that back.
    pub(super) fn qualify_since(&mut self, earlier: BTreeMap<String, Kind>, ending: &str) {
        for (effect, kind) in std::mem::replace(&mut self.effects, earlier) {
            self.keep(kind, if kind == Kind::Opaque { effect } else { effect + ending });
        }
    }

    fn keep(&mut self, kind: Kind, effect: String) {
        let effect = shortened(effect);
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
