//! Where agents' calls come in without a change to the agent: the MCP proxy and a coding agent's hook.
//! Each is a gRPC client of the sidecar, and nothing more.

pub mod claude_code;
mod folders;
pub mod mcp;
