//! What the unit tests share.

use proptest::test_runner::{Config, RngSeed};

use crate::{
    call::Subject,
    clock::{Span, Time},
};

pub fn seeded(cases: u32) -> Config {
    Config { cases, rng_seed: RngSeed::Fixed(7420), failure_persistence: None, ..Config::default() }
}

/// A fixed moment, plus some seconds.
pub fn at(seconds: i64) -> Time {
    Time::UNIX_EPOCH + Span::seconds(1_800_000_000 + seconds)
}

pub fn subject(name: &str) -> Subject {
    Subject::new(name).unwrap()
}
