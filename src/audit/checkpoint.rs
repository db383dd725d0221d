//! Signed checkpoints. Anyone can rewrite a hash chain, but only the key's holder can sign the result.

use serde::{Deserialize, Serialize};

use super::chain::Head;

/// The claims of a checkpoint's JWT: the end of a chain.
#[derive(Clone, PartialEq, Eq, Serialize, Deserialize)]
pub struct Checkpoint {
    pub chain: String,
    pub sequence: u64,
    pub hash: String,
    /// The hash of the last retained event, which covers the events that remain once checks have been thinned.
    #[serde(rename = "lasting")]
    pub retained: String,
    /// Of a fleet's commit: the running hash of the commits that its sidecar had seen.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub follows: Option<String>,
}

impl Checkpoint {
    pub fn of(chain: &str, head: &Head) -> Self {
        let [hash, retained] = head.text().map(str::to_owned);
        Self { chain: chain.to_owned(), sequence: head.sequence, hash, retained, follows: None }
    }
}
