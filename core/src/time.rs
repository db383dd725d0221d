//! The types of time. This crate is handed the time, and never asks for it.

pub type Time = chrono::DateTime<chrono::Utc>;
pub type Span = chrono::TimeDelta;

/// As a policy writes it: `1h 30m`.
pub fn in_words(span: Span) -> String {
    humantime::format_duration(span.to_std().unwrap_or_default()).to_string()
}
