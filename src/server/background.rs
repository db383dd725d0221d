//! The work that goes on in the background, each on a thread of its own.

use std::{
    path::PathBuf,
    sync::{
        Arc,
        atomic::{AtomicU64, Ordering},
    },
    thread,
    time::{Duration, Instant},
};

use arc_swap::ArcSwap;

use crate::{
    audit::{Event, Journal},
    gate::{Gate, Withdrawn},
    identity::{ConsoleToken, Tokens},
    proto::EventKind,
    store::RealClock,
    system::{clock, threads},
};

/// Each of these is safe to stop at any point, so they simply end with the process.
pub fn every(name: &str, period: Duration, mut work: impl FnMut() + Send + 'static) -> std::io::Result<()> {
    let repeat = move || {
        loop {
            thread::sleep(period);
            work();
        }
    };
    threads::spawn(name, repeat)
}

/// A bad file disables its own token and no other.
pub fn rotate_tokens(tokens: Arc<ArcSwap<Tokens>>, dir: PathBuf, gate: Arc<Gate>) -> impl FnMut() {
    let runtime = tokio::runtime::Handle::current();
    move || {
        let Ok(now) = Tokens::read(&dir) else { return };
        if now != **tokens.load() {
            tracing::info!("tokens changed");
            now.problems.iter().for_each(|problem| tracing::error!(problem, "a token is disabled"));
            let gone = &tokens.load().fingerprints() - &now.fingerprints();
            tokens.store(Arc::new(now));
            let is_gone = move |issued: &ConsoleToken| {
                issued.origin.as_ref().is_some_and(|made| gone.contains(&made.fingerprint))
            };
            runtime.spawn(gate.close_sessions(Arc::new(is_gone)));
        }
    }
}

/// Which console tokens have lost their credentials while this sidecar was stopped. Tokens that it generated are its own. Those that
/// it was `given` are taken to be the agent's, since a new pod may have replaced the one that made them.
pub fn withdrawn_before_start(gate: &Gate, tokens: &Tokens, given: bool) -> Withdrawn {
    let held = tokens.fingerprints();
    let agent = gate.agent.clone();
    let sidecar = gate.journal.chain().to_owned();
    let is_alone = !gate.store.is_shared();
    Arc::new(move |issued| {
        issued.origin.as_ref().is_none_or(|made| {
            let is_ours = is_alone || made.sidecar == sidecar || (given && made.agent == agent);
            is_ours && !held.contains(&made.fingerprint)
        })
    })
}

pub fn sync_journal(journal: Arc<Journal>) -> impl FnMut() {
    let mut was_failing = false;
    move || {
        // A failure of either shows as the journal's fault.
        journal.sync().ok();
        journal.probe();
        let fault = journal.fault();
        match (&fault, was_failing) {
            (Some(error), false) => {
                tracing::error!(error, "the journal is failing; all calls are refused until it recovers")
            }
            (None, true) => tracing::info!("the journal works again"),
            _ => {}
        }
        was_failing = fault.is_some();
    }
}

/// In a fleet the journal holds no state, so a new segment has nothing to restate, and need not wait for the store.
pub fn rotate_journal(gate: Arc<Gate>) -> impl FnMut() {
    move || {
        if gate.journal.wants_rotation(gate.policy.load().retention, gate.store.clock().read().steady.min(clock::now()))
        {
            gate.journal.rotate(Event::new(EventKind::Checkpoint)).ok();
        }
    }
}

/// Runs when a segment has closed or the settings have changed, and otherwise as time passes. In between, sealed
/// segments are indexed and compressed.
pub fn apply_retention(gate: Arc<Gate>, clock: Arc<RealClock>, applied: Arc<AtomicU64>) -> impl FnMut() {
    let mut last_inputs = None;
    let mut last_run = Instant::now();
    move || {
        let retention = gate.policy.load().retention;
        let needed_after = applied.load(Ordering::Relaxed);
        let inputs = Some((retention, needed_after, gate.journal.segment_start()));
        let period = (retention.keep_for / 8).to_std().unwrap_or_default().min(Duration::from_secs(60));
        if inputs != last_inputs || last_run.elapsed() >= period {
            // Until the time is known nothing is too old, and size alone counts.
            let now = clock.deletion_time().unwrap_or_default();
            last_inputs = inputs;
            last_run = Instant::now();
            if let Err(error) = gate.journal.prune(retention, needed_after, now) {
                tracing::error!(%error, "retention failed; the journal will grow until it works");
            }
        }
        if let Err(error) = gate.journal.tend() {
            tracing::warn!(%error, "a segment of the journal could not be indexed or compressed");
        }
    }
}

/// Keeps `current` as `read` last found it. A bad file, or half of a change, leaves the old one in use.
pub fn reload<T>(
    what: &'static str,
    read: impl Fn() -> anyhow::Result<T>,
    is_same: fn(&T, &T) -> bool,
    current: Arc<ArcSwap<T>>,
) -> impl FnMut() {
    let mut last_error = String::new();
    move || match read() {
        Ok(new) => {
            last_error.clear();
            if !is_same(&new, &current.load()) {
                current.store(Arc::new(new));
                tracing::info!("{what} changed");
            }
        }
        Err(error) if format!("{error:#}") != last_error => {
            last_error = format!("{error:#}");
            tracing::error!(error = last_error, "{what} was refused; the last good one stays in use");
        }
        Err(_) => {}
    }
}
