//! One exact call and what people have said about it: the state machine, and typed replies.
//! Pure: it is handed the time, and knows nothing of where approvals are kept.

mod claim;
mod key;
mod machine;
mod reminders;
mod reply;
mod standing;
mod vote;
mod voting;

pub use claim::Claim;
pub use key::{Hashes, Key};
pub use machine::{Approval, ApprovalState, CallResult, Status};
pub use reminders::{Notice, Reminders};
pub use reply::{Code, Meaning};
pub use standing::Standing;
pub use vote::{Ballot, Choice, Vote};

#[cfg(test)]
mod tests;
