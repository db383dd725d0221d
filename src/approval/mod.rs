//! One exact call and what people have said about it: the state machine, and typed replies.
//! Pure: it is handed the time, and knows nothing of where approvals are kept.

mod claim;
mod key;
mod machine;
mod payload;
mod reply;

pub use claim::Claim;
pub use key::{Hashes, Key};
pub use machine::{Approval, Ballot, Standing, Vote, Voter};
pub use payload::Payload;
pub use reply::{Code, Meaning};

#[cfg(test)]
pub mod tests;
