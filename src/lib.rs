//! Sayso stands between an AI agent and its tools. Its interfaces are the `sayso` command and the
//! gRPC API in `proto/`; this library only holds the command's code. `ARCHITECTURE.md` is the map.

mod agents;
mod approvers;
mod audit;
mod authoring;
mod cli;
mod client;
mod gate;
mod identity;
mod proto;
mod server;
mod store;
mod system;
#[cfg(test)]
#[path = "../core/src/testing.rs"]
mod testing;

pub use cli::run;
