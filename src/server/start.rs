//! Opens the state folder and starts the work that goes on in the background.

use std::{
    fs::{self, File, TryLockError},
    os::unix::fs::PermissionsExt,
    path::{Path, PathBuf},
    sync::{Arc, atomic::AtomicU64},
    time::Duration,
};

use anyhow::{Context, bail, ensure};
use arc_swap::ArcSwap;
use sayso_core::{
    approval::{Approval, ApprovalState},
    policy::{Policy, Sources},
};

use super::{
    Config, Sidecar, TlsFiles,
    background::{apply_retention, every, reload, rotate_journal, rotate_tokens, sync_journal, withdrawn_before_start},
    metrics::Metrics,
    status,
    telemetry::Telemetry,
    tls::Certificate,
};
use crate::{
    audit::{Checkpointer, Event, Journal, JournalError},
    gate::{Gate, Reloader},
    identity::{Kind, SigningKey, Tokens},
    proto::EventKind,
    store::{
        Authority, Embedded, Observer, Purpose, RealClock, Replica,
        postgres::{Author, Postgres, Shipper},
    },
};

const SYNC_EVERY: Duration = Duration::from_millis(200);
const SHIP_EVERY: Duration = Duration::from_millis(500);
const POLL_EVERY: Duration = Duration::from_millis(400);

/// All that can be checked before a port is taken or the journal is touched.
pub struct Prepared {
    policy: Policy,
    sources: Sources,
    tokens: Tokens,
    tokens_dir: PathBuf,
    signing_key: SigningKey,
    key_file: PathBuf,
    pub certificate: Option<Certificate>,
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
    let tokens = Tokens::read(&tokens_dir).with_context(|| format!("cannot read {}", tokens_dir.display()))?;
    ensure!(tokens.problems.is_empty(), "{}", tokens.problems.join("; "));
    let key_file = config.signing_key.clone().unwrap_or_else(|| config.state.signing_key());
    if config.signing_key.is_none() && !key_file.try_exists()? {
        SigningKey::generate(&key_file).with_context(|| format!("cannot create {}", key_file.display()))?;
    }
    let signing_key = read_signing_key(&key_file)?;
    let certificate = config.tls.as_ref().map(TlsFiles::read).transpose()?;
    let certificate = certificate.map(|first| Certificate(Arc::new(ArcSwap::from_pointee(first))));
    Ok(Prepared { policy, sources, tokens, tokens_dir, signing_key, key_file, certificate, lock })
}

fn read_signing_key(path: &Path) -> anyhow::Result<SigningKey> {
    SigningKey::read(path).with_context(|| format!("cannot use the signing key {}", path.display()))
}

fn http_url(config: &Config) -> String {
    let scheme = if config.tls.is_some() { "https" } else { "http" };
    if config.http.ip().is_loopback() {
        format!("{scheme}://{}", config.http)
    } else {
        format!("{scheme}://localhost:{}", config.http.port())
    }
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

struct Observers(Arc<Metrics>, Arc<Telemetry>);

impl Observer for Observers {
    fn recorded(&self, event: &Event) {
        self.1.log(event);
    }

    fn changed(&self, was: Option<ApprovalState>, approval: &Approval) {
        self.0.changed(was, approval);
        if was == Some(ApprovalState::Pending) {
            self.1.waited(approval);
        }
    }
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
        let key = Arc::new(ArcSwap::from_pointee(self.signing_key));
        let purpose = config.store.as_ref().map_or(Purpose::Lone, |_| Purpose::Fleet(config.agent.as_str().into()));
        let replica = Arc::new(Replica::open(&config.state.store(), purpose)?);
        let clock = RealClock::open(&config.state.clock(), config.store.is_some());
        let clock = Arc::new(clock.with_context(|| format!("cannot open {}", config.state.clock().display()))?);
        let watched = replica.clone();
        every("replica", POLL_EVERY, move || watched.wake_if_failed())?;
        let applied = Arc::new(AtomicU64::new(0));
        let (authority, shipper): (Box<dyn Authority>, _) = match config.store.clone() {
            None => (
                Box::new(Embedded::open(journal.clone(), &replica, policy.clone(), clock.clone(), applied.clone())?),
                None,
            ),
            Some(target) => (
                {
                    Embedded::finish(journal.clone(), &replica, policy.clone(), clock.clone())?;
                    let author =
                        Author { agent: config.agent.clone(), policy: policy.clone(), signing_key: key.clone() };
                    Box::new(Postgres::open(target.clone(), author, journal.clone(), &replica, clock.clone())?)
                },
                Some(Arc::new(Shipper::new(
                    target,
                    journal.clone(),
                    policy.clone(),
                    key.clone(),
                    clock.clone(),
                    applied.clone(),
                )?)),
            ),
        };
        if shipper.is_some() && journal.is_outdated {
            journal.rotate(Event::new(EventKind::Checkpoint))?;
        }
        let gate =
            Arc::new(Gate::start(config.agent.clone(), policy, key.clone(), journal.clone(), (replica, authority))?);
        let metrics = Arc::new(Metrics::new());
        let telemetry = Arc::new(Telemetry::start(&config.agent, journal.chain())?);
        gate.store.observe(Observers(metrics.clone(), telemetry.clone()));
        if let Some(shipper) = shipper.clone() {
            every("shipper", SHIP_EVERY, move || shipper.work())?;
            every("rotation", SYNC_EVERY, rotate_journal(gate.clone()))?;
        }
        let mut reloader = Reloader::start(gate.clone(), config.policy.clone(), self.sources)?;
        if !self.tokens.has(&Kind::Executor) {
            gate.roles.confirm_as_the_agents();
        }
        tokio::spawn(gate.close_sessions(withdrawn_before_start(&gate, &self.tokens, config.tokens_dir.is_some())));
        let tokens = Arc::new(ArcSwap::from_pointee(self.tokens));
        if let Some(shipper) = shipper.clone() {
            let (gate, tokens) = (gate.clone(), tokens.clone());
            every("roster", SHIP_EVERY, move || shipper.report(status::own(&gate, &tokens.load())))?;
        }
        every("policy", POLL_EVERY, move || reloader.poll())?;
        every("tokens", POLL_EVERY, rotate_tokens(tokens.clone(), self.tokens_dir, gate.clone()))?;
        let read = move || read_signing_key(&self.key_file);
        every("key", POLL_EVERY, reload("the signing key", read, |a, b| a.public == b.public, key.clone()))?;
        if let (Some(files), Some(Certificate(current))) = (config.tls.clone(), self.certificate) {
            every(
                "tls",
                POLL_EVERY,
                reload("the certificate", move || files.read(), |a, b| a.cert == b.cert, current),
            )?;
        }
        let mut checkpointer = Checkpointer::start(&journal, &key.load())?;
        let signed = journal.clone();
        every("checkpoints", POLL_EVERY, move || checkpointer.poll(&signed, &key.load()))?;
        every("journal", SYNC_EVERY, sync_journal(journal))?;
        every("retention", SYNC_EVERY, apply_retention(gate.clone(), clock.clone(), applied))?;
        // A disk that fails this write fails the journal's too, which reports it.
        clock.save().ok();
        every("clock", POLL_EVERY, move || drop(clock.save()))?;
        Ok((
            Arc::new(Sidecar {
                gate,
                shipper,
                tokens,
                http_url: http_url(config),
                metrics,
                telemetry,
                budgets: Arc::default(),
                draining: Default::default(),
            }),
            self.lock,
        ))
    }
}
