//! Sayso stands between an AI agent and its tools. Its interfaces are the `sayso` command and the
//! gRPC API in `proto/`; this library only holds the command's code.
//!
//! Imports point down this list, never up: `cli`, `server`, `gate`, `store`, `audit`, `identity`,
//! `approval`, `policy`, `call`, then `proto` and the small helpers beside it.

mod cli;
mod proto;
mod state_dir;

pub use cli::run;
