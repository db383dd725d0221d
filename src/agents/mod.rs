//! Where agents' calls come in without a change to the agent: the MCP proxy and the coding agents' hooks.
//! Each is a gRPC client of the sidecar, and nothing more.

mod folders;
pub mod hook;
pub mod mcp;
mod paths;
pub mod setup;
