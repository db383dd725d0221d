//! What a call does, read from its arguments: a shell command, a program's arguments, SQL, paths and URLs.
//!
//! Everything here works by a list of what is safe. Whatever is not understood is at least `Kind::Unknown`, so that a
//! change never passes for a read.

mod arguments;
mod findings;
mod paths;
mod programs;
mod shell;
mod sql;
mod urls;

pub use self::{
    arguments::{Argv, ContentArguments, Sql},
    findings::{Command, Content, Kind},
    programs::{Entry, Programs},
    sql::Dialect,
};

/// A longer command or query is opaque, unread.
pub const LONGEST: usize = 128 << 10;
