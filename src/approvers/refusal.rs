//! A refusal that is made before the sidecar is asked.

/// A command that ends with one has the same exit status as after a denial by the sidecar.
#[derive(Debug, thiserror::Error)]
#[error("{message}")]
pub struct Refusal {
    pub message: String,
    /// Lines to list under the message.
    pub details: Vec<String>,
}

impl Refusal {
    pub fn new(message: impl Into<String>) -> Self {
        Self { message: message.into(), details: Vec::new() }
    }
}
