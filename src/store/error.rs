//! Why the store gave no answer.

use crate::audit::JournalError;

/// Either nothing was decided, or the answer was lost on its way back.
#[derive(Clone, Debug, thiserror::Error)]
pub enum StoreError {
    /// Trying again may help.
    #[error("{0}")]
    Failed(String),
    /// Trying again will not help until someone changes the settings, the database or the version of Sayso.
    #[error("{0}")]
    Misconfigured(String),
}

impl From<sled::Error> for StoreError {
    fn from(error: sled::Error) -> Self {
        Self::Failed(format!("the local store failed: {error}"))
    }
}

impl From<JournalError> for StoreError {
    fn from(error: JournalError) -> Self {
        Self::Failed(format!("the journal failed: {error}"))
    }
}

impl From<std::io::Error> for StoreError {
    fn from(error: std::io::Error) -> Self {
        JournalError::Io(error).into()
    }
}

impl From<serde_json::Error> for StoreError {
    fn from(error: serde_json::Error) -> Self {
        Self::Failed(format!("a stored record is unreadable ({:?} error)", error.classify()))
    }
}
