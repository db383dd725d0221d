//! The types of time. This crate is handed the time, and never asks for it.

pub type Time = chrono::DateTime<chrono::Utc>;
pub type Span = chrono::TimeDelta;
