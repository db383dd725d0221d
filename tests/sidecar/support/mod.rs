//! The harness. Everything blocks, and panics on what a test did not expect, so that tests read top to bottom.

mod answers;
mod client;
mod database;
mod folder;
mod health;
mod issuer;
mod process;
mod requests;

use std::sync::Barrier;
use std::thread;
use std::time::{Duration, Instant};

pub use answers::*;
pub use client::*;
pub use database::*;
pub use folder::*;
pub use issuer::*;
pub use pb::*;
pub use process::*;
pub use requests::*;
pub use serde_json::json;
pub use tonic::Code;

#[allow(dead_code, clippy::allow_attributes_without_reason, reason = "generated for the whole API")]
mod pb {
    use tonic_prost::ProstCodec as Codec;

    tonic::include_proto!("sayso.v1");
}

/// How long anything may take before a test calls it stuck. Only a failing test waits this long.
pub const PATIENCE: Duration = Duration::from_secs(60);

pub const KIB: usize = 1024;
pub const MIB: usize = 1024 * KIB;

/// `SAYSO_FUZZ=N` runs N times as many cases, from a seed of that number.
pub fn seeded(cases: u32) -> proptest::test_runner::Config {
    let times = std::env::var("SAYSO_FUZZ").map_or(1, |times| times.parse().unwrap());
    let rng_seed = proptest::test_runner::RngSeed::Fixed(times.into());
    proptest::test_runner::Config { cases: cases * times, rng_seed, failure_persistence: None, ..Default::default() }
}

/// Polls until `look` finds something.
#[track_caller]
pub fn wait_for<T>(what: &str, mut look: impl FnMut() -> Option<T>) -> T {
    let deadline = Instant::now() + PATIENCE;
    loop {
        if let Some(found) = look() {
            return found;
        }
        assert!(Instant::now() < deadline, "gave up waiting for {what}");
        thread::sleep(Duration::from_millis(10));
    }
}

#[track_caller]
pub fn wait_until(what: &str, mut holds: impl FnMut() -> bool) {
    wait_for(what, || holds().then_some(()));
}

/// Runs `job(0)` to `job(count - 1)` on threads that set off together.
pub fn at_once<T: Send>(count: usize, job: impl Fn(usize) -> T + Sync) -> Vec<T> {
    let gate = Barrier::new(count);
    let run = |index| {
        gate.wait();
        job(index)
    };
    thread::scope(|scope| {
        let threads: Vec<_> = (0..count).map(|index| scope.spawn(move || run(index))).collect();
        threads.into_iter().map(|thread| thread.join().unwrap()).collect()
    })
}

#[track_caller]
pub fn assert_has(text: &str, part: &str) {
    assert!(text.contains(part), "no {part:?} in: {text:.2000}");
}

#[track_caller]
pub fn assert_lacks(text: &str, part: &str) {
    let line = text.lines().find(|line| line.contains(part));
    assert!(line.is_none(), "found {part:?} in: {:.2000}", line.unwrap_or_default());
}
