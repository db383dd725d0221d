//! Tools for the people who write a policy: starting one, testing it, and replaying the audit against it.

mod cases;
mod expected_approval;
pub mod init;
pub mod preset;
pub mod replay;
mod replay_memory;
pub mod test_runner;
