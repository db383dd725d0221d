//! Sayso stands between an AI agent and its tools. Its interfaces are the `sayso` command and the
//! gRPC API in `proto/`; this library only holds the command's code.
//!
//! Imports point down this list, never up: `cli`, `authoring`, `frontends`, `server`, `gate`, `store`, `audit`, `identity`,
//! `approval`, `policy`, `call`, then `proto` and the small helpers beside it.

mod approval;
mod audit;
mod authoring;
mod call;
mod cli;
mod clock;
mod codec;
mod crypto;
mod digest;
mod frontends;
mod gate;
mod identity;
mod jwt;
mod parsed;
mod policy;
mod proto;
mod server;
mod stall;
mod state_dir;
mod store;
#[cfg(test)]
mod testing;
mod threads;
mod web;

pub use cli::run;
