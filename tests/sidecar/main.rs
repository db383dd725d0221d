//! Black-box tests: each starts the real `sayso` binary and uses it as an agent, a frontend or an operator would.
//!
//! Tests that need more than Rust are ignored by default. `scripts/test` runs them too.
#![cfg(test)]

mod agreement;
mod approvers;
mod audit;
mod authoring;
mod authoring_approvals;
mod autonomy;
mod changes;
mod checkpoints;
mod checks;
mod claims;
mod cli;
mod cli_answers;
mod console;
mod content;
mod credentials;
mod decisions;
mod demo;
mod doctor;
mod durability;
mod floods;
mod freezes;
mod full_disk;
mod grants;
mod handshake;
mod history;
mod identity;
mod include;
mod issuer_keys;
mod json;
mod limits;
mod lint;
mod listing;
mod marks;
mod metrics;
mod model;
mod paths;
mod people;
mod permissions;
mod policy;
mod preset;
mod quorums;
mod rejections;
mod report;
mod retention;
mod running;
mod second_user;
mod secrets;
mod serve;
mod setup;
mod standing;
mod support;
mod syncs;
mod tls;
