//! Tools for the people who write a policy: starting one, testing it, and trying it on the past.

mod cases;
pub mod init;
pub mod rehearsal;
pub mod replay;
