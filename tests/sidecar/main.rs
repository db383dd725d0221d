//! Black-box tests: each starts the real `sayso` binary and uses it as an agent, a frontend or an operator would.
//!
//! Tests that need more than Rust are ignored by default. `scripts/test` runs them too.
#![cfg(test)]

mod agreement;
mod audit;
mod authoring;
mod autonomy;
mod checkpoints;
mod checks;
mod claims;
mod cli;
mod console;
mod content;
mod credentials;
mod decisions;
mod demo;
mod durability;
mod floods;
mod freezes;
mod full_disk;
mod grants;
mod handshake;
mod history;
mod identity;
mod issuer_keys;
mod limits;
mod lint;
mod listing;
mod model;
mod people;
mod policy;
mod quorums;
mod retention;
mod running;
mod second_user;
mod secrets;
mod serve;
mod support;
mod syncs;
mod tls;
