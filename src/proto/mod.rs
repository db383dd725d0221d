//! The code generated from `proto/`, and its conversion from and to the core's types.

#![allow(clippy::allow_attributes_without_reason, reason = "in generated code")]

mod codec;
mod convert;
pub mod words;

use chrono::{DateTime, Datelike, TimeDelta, Utc};

use self::codec::Codec;

tonic::include_proto!("sayso.v1");

/// The encoded `FileDescriptorSet`, for reflection and JSON output.
pub const DESCRIPTORS: &[u8] = tonic::include_file_descriptor_set!("descriptors");

pub fn timestamp(time: DateTime<Utc>) -> prost_types::Timestamp {
    std::time::SystemTime::from(time).into()
}

/// `None` where the timestamp is out of range. Protobuf's begins with the year 1, and PostgreSQL's not long before.
pub fn time(timestamp: prost_types::Timestamp) -> Option<DateTime<Utc>> {
    let nanos = u32::try_from(timestamp.nanos).ok().filter(|nanos| *nanos < 1_000_000_000)?;
    DateTime::from_timestamp(timestamp.seconds, nanos).filter(|time| time.year() >= 1)
}

/// `None` where the span is negative.
pub fn duration(span: TimeDelta) -> Option<prost_types::Duration> {
    span.to_std().ok()?.try_into().ok()
}

/// `None` where the duration is negative or out of range.
pub fn span(duration: prost_types::Duration) -> Option<TimeDelta> {
    TimeDelta::from_std(duration.try_into().ok()?).ok()
}

impl StreamAuditRequest {
    /// Whether it has a filter that the first release ignores.
    pub fn has_newer_filters(&self) -> bool {
        self.until.is_some()
            || !(self.actor.is_empty()
                && self.verdicts.is_empty()
                && self.reasons.is_empty()
                && self.search.is_empty()
                && self.approval_ids.is_empty())
    }
}
