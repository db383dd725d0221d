//! The decisions of Sayso: what a call is, what a policy makes of it, and the life of an approval.
//!
//! It has no runtime, network, wire types or store, and is handed the time. Loading a policy reads files.
//! It is an inner part of the `sayso` command, and its Rust interface can change with any release.

pub mod address;
pub mod approval;
pub mod call;
pub mod content;
pub mod digest;
pub mod jwt;
pub mod policy;
pub mod reason;
#[cfg(test)]
mod testing;
pub mod text;
pub mod time;

// `testing.rs` is also compiled into the tests of the `sayso` crate, and so names this crate as they do.
#[cfg(test)]
extern crate self as sayso_core;
