//! The ways in that Sayso ships, and what they share. Each is a gRPC client of the sidecar, and nothing more.

mod approvals;
pub mod card;
pub mod chat;
pub mod claude_code;
pub mod client;
pub mod console;
pub mod diff;
pub mod escape;
pub mod google_chat;
pub mod json;
mod lookalike;
pub mod mcp;
pub mod report;
pub mod slack;
pub mod words;
