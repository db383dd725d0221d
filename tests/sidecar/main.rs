//! Black-box tests: each starts the real `sayso` binary and uses it as an agent, a frontend or an operator would.
//!
//! Tests that need more than Rust are ignored by default. `scripts/test` runs them too.
#![cfg(test)]

mod cli;
mod demo;
mod running;
mod support;
