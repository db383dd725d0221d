//! Black-box tests: each starts the real `sayso` binary and uses it as an agent, a frontend or an operator would.
//!
//! Tests that need more than Rust are ignored by default. `scripts/test` runs them too.
#![cfg(test)]

mod audit;
mod checks;
mod cli;
mod credentials;
mod decisions;
mod demo;
mod durability;
mod full_disk;
mod handshake;
mod limits;
mod listing;
mod policy;
mod retention;
mod running;
mod second_user;
mod serve;
mod support;
mod syncs;
