//! Opens the state folder and starts the work that goes on in the background.

use std::{
    fs::{self, File, TryLockError},
    os::unix::fs::PermissionsExt,
    path::PathBuf,
    sync::{
        Arc,
        atomic::{AtomicU64, Ordering},
    },
    thread,
    time::{Duration, Instant},
};

use anyhow::{Context, bail, ensure};
use arc_swap::ArcSwap;

use super::{Config, Sidecar, metrics::Metrics};
use crate::{
    audit::{Journal, JournalError},
    gate::{Gate, Reloader, expire_due},
    identity::Tokens,
    policy::{Policy, Sources},
    store::{Embedded, Replica, Store},
};

const SYNC_EVERY: Duration = Duration::from_millis(200);
const POLL_EVERY: Duration = Duration::from_millis(400);

/// All that can be checked before a port is taken or the journal is touched.
pub struct Prepared {
    policy: Policy,
    sources: Sources,
    tokens: Tokens,
    tokens_dir: PathBuf,
    lock: File,
}

pub fn prepare(config: &Config) -> anyhow::Result<Prepared> {
    let mut sources = Sources::default();
    let policy = Policy::load(&config.policy, &mut sources)?;
    let lock = lock_state(config)?;
    let tokens_dir = config.tokens_dir.clone().unwrap_or_else(|| config.state.tokens());
    if config.tokens_dir.is_none() {
        Tokens::generate(&tokens_dir).with_context(|| format!("cannot create {}", tokens_dir.display()))?;
    }
    let tokens = Tokens::read(&tokens_dir);
    ensure!(tokens.problems.is_empty(), "{}", tokens.problems.join("; "));
    Ok(Prepared { policy, sources, tokens, tokens_dir, lock })
}

fn lock_state(config: &Config) -> anyhow::Result<File> {
    let dir = config.state.0.display();
    let created = fs::create_dir_all(&config.state.0).and_then(|()| File::create(config.state.lock()));
    let lock = created.with_context(|| format!("cannot write to the state folder {dir}; pass another --state-dir"))?;
    match lock.try_lock() {
        Err(TryLockError::WouldBlock) => {
            bail!("another sidecar is using the state folder {dir}; stop it, or give this one its own --state-dir")
        }
        locked => locked.with_context(|| format!("cannot lock the state folder {dir}"))?,
    }
    if fs::metadata(&config.state.0)?.permissions().mode() & 0o022 != 0 {
        tracing::warn!(%dir, "other users can write to the state folder, and so could replace its tokens");
    }
    Ok(lock)
}

impl Prepared {
    /// The state folder is this sidecar's for as long as the returned file is open.
    pub fn open(self, config: &Config) -> anyhow::Result<(Arc<Sidecar>, File)> {
        let journal = Arc::new(Journal::open(&config.state.audit()).map_err(|error| match error {
            JournalError::Damaged { .. } => anyhow::anyhow!(
                "the journal is damaged: {error}. Restore it, or move {} aside as evidence to start a new one",
                config.state.audit().display()
            ),
            other => anyhow::anyhow!("cannot open the journal in {}: {other}", config.state.audit().display()),
        })?);
        let policy = Arc::new(ArcSwap::from_pointee(self.policy));
        let replica = Arc::new(Replica::open(&config.state.store())?);
        let applied = Arc::new(AtomicU64::new(0));
        let authority = Embedded::open(journal.clone(), &replica, policy.clone(), applied.clone())?;
        let store = Store::start(replica, Box::new(authority), expire_due)?;
        let gate = Arc::new(Gate::new(config.agent.clone(), policy, journal.clone(), store));

        let mut reloader = Reloader::start(gate.clone(), config.policy.clone(), self.sources)?;
        let tokens = Arc::new(ArcSwap::from_pointee(self.tokens));
        every("policy", POLL_EVERY, move || reloader.poll())?;
        every("tokens", POLL_EVERY, rotate_tokens(tokens.clone(), self.tokens_dir))?;
        every("journal", SYNC_EVERY, sync_journal(journal))?;
        every("retention", SYNC_EVERY, apply_retention(gate.clone(), applied))?;
        Ok((
            Arc::new(Sidecar { gate, tokens, metrics: Arc::new(Metrics::new()), draining: Default::default() }),
            self.lock,
        ))
    }
}

/// Each of these is safe to stop at any point, so they simply end with the process.
fn every(name: &str, period: Duration, mut work: impl FnMut() + Send + 'static) -> std::io::Result<()> {
    let repeat = move || {
        loop {
            thread::sleep(period);
            work();
        }
    };
    thread::Builder::new().name(name.into()).spawn(repeat).map(drop)
}

/// A bad file disables its own token and no other.
fn rotate_tokens(tokens: Arc<ArcSwap<Tokens>>, dir: PathBuf) -> impl FnMut() {
    move || {
        let now = Tokens::read(&dir);
        if now != **tokens.load() {
            tracing::info!("tokens changed");
            now.problems.iter().for_each(|problem| tracing::error!(problem, "a token is disabled"));
            tokens.store(Arc::new(now));
        }
    }
}

fn sync_journal(journal: Arc<Journal>) -> impl FnMut() {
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

/// Runs when a segment has closed or the settings have changed, and otherwise as time passes.
fn apply_retention(gate: Arc<Gate>, applied: Arc<AtomicU64>) -> impl FnMut() {
    let (mut last_inputs, mut last_run) = (None, Instant::now());
    move || {
        let (retention, needed_after) = (gate.policy.load().retention, applied.load(Ordering::Relaxed));
        let inputs = Some((retention, needed_after, gate.journal.segment_start()));
        let period = (retention.keep_for / 8).to_std().unwrap_or_default().min(Duration::from_secs(60));
        if inputs != last_inputs || last_run.elapsed() >= period {
            (last_inputs, last_run) = (inputs, Instant::now());
            if let Err(error) = gate.journal.prune(retention, needed_after) {
                tracing::error!(%error, "retention failed; the journal will grow until it works");
            }
        }
    }
}
