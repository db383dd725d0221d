//! What the unit tests share.

use proptest::{
    prelude::*,
    sample::Index,
    test_runner::{Config, RngSeed},
};
use sayso_core::{
    call::Subject,
    time::{Span, Time},
};

/// `SAYSO_FUZZ=N` runs N times as many cases, from a seed of that number.
pub fn seeded(cases: u32) -> Config {
    let times = std::env::var("SAYSO_FUZZ").map_or(1, |times| times.parse().unwrap());
    Config {
        cases: cases * times,
        rng_seed: RngSeed::Fixed(7419 + u64::from(times)),
        failure_persistence: None,
        ..Config::default()
    }
}

/// The sample after a few random cuts, copies, changes of case and stray bytes.
pub fn mangled(sample: impl Into<Vec<u8>>) -> impl Strategy<Value = Vec<u8>> {
    let sample = sample.into();
    let marks = "{}[]\",:\\ \r\n\0-.eE09u_".as_bytes();
    prop::collection::vec((0..6, any::<Index>(), any::<Index>(), 1..24usize, any::<u8>()), 0..4).prop_map(
        move |edits| {
            let mut bytes = sample.clone();
            for (kind, from, to, length, byte) in edits {
                let from = from.index(bytes.len() + 1);
                let to = to.index(bytes.len() + 1);
                let span = from..bytes.len().min(from + length);
                match kind {
                    0 => drop(bytes.drain(span)),
                    1 => drop(bytes.splice(to..to, bytes[span].to_vec())),
                    2 => bytes[span].make_ascii_uppercase(),
                    3 => bytes.insert(from, marks[usize::from(byte) % marks.len()]),
                    4 => bytes.insert(from, byte),
                    _ => bytes.truncate(from.max(to)),
                }
            }
            bytes
        },
    )
}

/// A fixed moment, plus some seconds.
pub fn at(seconds: i64) -> Time {
    Time::UNIX_EPOCH + Span::seconds(1_800_000_000 + seconds)
}

pub fn subject(name: &str) -> Subject {
    Subject::new(name).unwrap()
}
