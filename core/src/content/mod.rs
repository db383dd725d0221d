//! What a call does, read from its arguments: a shell command, a program's arguments, SQL, paths and URLs.
//!
//! Everything here works by a list of what is safe. Whatever is not understood is at least `Kind::Unknown`, so that a
//! change never passes for a read.

mod arguments;
mod environments;
mod findings;
mod paths;
mod phrases;
mod process_links;
mod programs;
mod resolved;
mod shell;
mod sql;
#[cfg(test)]
mod tests;
mod urls;
mod wildcards;

pub use self::{
    arguments::{Argv, ContentArguments, Sql},
    findings::{Command, Content, Kind},
    programs::{Entry, Programs},
    resolved::{PathAccess, PathUse, ResolvedPaths},
    sql::Dialect,
};

/// A longer command or query is opaque, unread.
pub const LONGEST: usize = 128 << 10;
