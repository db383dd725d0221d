//! Verifies an audit offline: its hash chains and, given public keys, its signatures.
//!
//! `chain` verifies one chain. `journal` feeds it a sidecar's files, and `bundles` the many chains of a fleet's
//! database. Each of those two adds only the rules of its own format.

mod bundles;
mod chain;
mod journal;
mod order;
mod trust;

pub use bundles::{FleetReport, FleetVerifier};
pub use journal::{Report, verify};
pub use order::MOST_FOLLOWER_LAG;
pub use trust::Trust;
