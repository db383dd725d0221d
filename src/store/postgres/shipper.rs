//! Ships this sidecar's journal to the database, and applies the database's retention.

use std::{
    sync::{
        Arc,
        atomic::{AtomicU64, Ordering},
    },
    time::{Duration, Instant},
};

use arc_swap::ArcSwap;
use sayso_core::policy::Policy;
use tokio::sync::Mutex;

use super::{Target, bundles, connection::Connection, roster::Reported};
use crate::{
    audit::{Bundle, Journal, Reader},
    identity::SigningKey,
    store::{RealClock, StoreError},
    system::clock,
};

const PRUNE_EVERY: Duration = Duration::from_secs(30);

pub struct Shipper {
    /// Readers of the audit lock this too, to borrow the connection.
    pub(super) state: Arc<Mutex<ShipperState>>,
    journal: Arc<Journal>,
    policy: Arc<ArcSwap<Policy>>,
    signing_key: Arc<ArcSwap<SigningKey>>,
    clock: Arc<RealClock>,
    /// The last event that the database is known to have. Retention must keep what follows it.
    shipped: Arc<AtomicU64>,
    failures: AtomicU64,
}

pub(super) struct ShipperState {
    pub connection: Connection,
    /// This is `None` after any failure, since only the database knows what arrived.
    progress: Option<Progress>,
    pruned_at: Instant,
    pub is_failing: bool,
    pub reported: Reported,
}

/// How much of the journal the database has.
struct Progress {
    /// The journal's name in the database.
    chain: String,
    /// The last event that was shipped.
    after: u64,
    reader: Reader,
}

impl Shipper {
    pub fn new(
        target: Target,
        journal: Arc<Journal>,
        policy: Arc<ArcSwap<Policy>>,
        signing_key: Arc<ArcSwap<SigningKey>>,
        clock: Arc<RealClock>,
        shipped: Arc<AtomicU64>,
    ) -> std::io::Result<Self> {
        let state = ShipperState {
            connection: Connection::new(target, true)?,
            progress: None,
            pruned_at: Instant::now(),
            is_failing: false,
            reported: Reported::default(),
        };
        Ok(Self {
            state: Arc::new(Mutex::new(state)),
            journal,
            policy,
            signing_key,
            clock,
            shipped,
            failures: AtomicU64::new(0),
        })
    }

    /// The events on this sidecar's disk that the database is not known to have.
    pub fn backlog(&self) -> u64 {
        self.journal.synced().borrow().saturating_sub(self.shipped.load(Ordering::Relaxed))
    }

    pub fn failures(&self) -> u64 {
        self.failures.load(Ordering::Relaxed)
    }

    /// Ships what is on the disk by now, and applies the database's retention and indexes old bundles if that is due. It blocks.
    pub fn work(&self) {
        let period = (self.policy.load().retention.keep_for / 8).to_std().unwrap_or_default().min(PRUNE_EVERY);
        // Retention goes on until it is done, so that no churn can outrun it, and shipping goes on between its steps.
        loop {
            let until = *self.journal.synced().borrow();
            while self.step(&mut self.state.blocking_lock(), |state| self.ship(state, until)) {}

            let mut state = self.state.blocking_lock();
            let Some(time) = self.clock.deletion_time().filter(|_| state.pruned_at.elapsed() >= period) else { return };
            let tidy = |state: &mut ShipperState| {
                Ok(state.connection.query_one("select sayso.tidy($1)", &[&time])?.try_get(0)?)
            };
            if !self.step(&mut state, tidy)
                && !self.step(&mut state, |state| bundles::index_some(&mut state.connection))
            {
                state.pruned_at = Instant::now();
                return;
            }
        }
    }

    /// Makes all that has been answered so far readable in the database, or as much as it can in this time.
    pub async fn flush(self: &Arc<Self>, timeout: Duration) {
        let ship_all = async {
            let journal = self.journal.clone();
            let until = tokio::task::spawn_blocking(move || journal.sync()).await.ok()?.ok()?;
            loop {
                let shipper = self.clone();
                let mut state = self.state.clone().lock_owned().await;
                let step = move || {
                    shipper.step(&mut state, |state| match shipper.ship(state, until)? {
                        true => Ok(true),
                        false => state.connection.place_pending().map(|()| false),
                    })
                };
                if !tokio::task::spawn_blocking(step).await.ok()? {
                    return Some(());
                }
            }
        };
        tokio::time::timeout(timeout, ship_all).await.ok();
    }

    /// Runs `work`, and logs the first of a run of failures. Returns whether it succeeded and has more to do.
    fn step(&self, state: &mut ShipperState, work: impl FnOnce(&mut ShipperState) -> Result<bool, StoreError>) -> bool {
        state.connection.discard_if_closed();
        let outcome = work(state);
        if let Err(error) = &outcome {
            self.failures.fetch_add(1, Ordering::Relaxed);
            if !state.is_failing {
                tracing::error!(%error, "the audit is not reaching the database; it waits in the local journal");
            }
        }
        state.is_failing = outcome.is_err();
        outcome.unwrap_or(false)
    }

    /// Ships one bundle, and returns whether there is more to ship.
    fn ship(&self, state: &mut ShipperState, until: u64) -> Result<bool, StoreError> {
        let mut progress = state.progress.take().map_or_else(|| self.find_progress(&mut state.connection), Ok)?;
        if let Some(bundle) = Bundle::read(&mut progress.reader, until, &self.signing_key.load())? {
            let retention = self.policy.load().retention;
            let [hash, retained] = bundle.end.text();
            // The journal's times are this machine's, and the database deletes by its own.
            let expire_time = bundle.time + (self.clock.read().steady - clock::now()) + retention.keep_for;
            let row = state.connection.query_one(
                "select sayso.ship($1, $2, $3, $4, $5, $6, $7, $8, $9, $10, $11, $12, $13)",
                &[
                    &(progress.after as i64),
                    &progress.chain.as_str(),
                    &(bundle.end.sequence as i64),
                    &hash,
                    &retained,
                    &bundle.signature.as_str(),
                    &bundle.time,
                    &expire_time,
                    &bundle.lines.as_slice(),
                    &bundle.thinned,
                    &bundle.retained_lines(),
                    &(retention.max_size.min(1 << 62) as i64),
                    &bundle.terms(),
                ],
            )?;
            if !row.try_get::<_, bool>(0)? {
                // The database is not where this sidecar thought, so the next step asks it again.
                return Ok(true);
            }
            progress.after = bundle.end.sequence;
        } else {
            state.progress = Some(progress);
            return Ok(false);
        }
        self.shipped.store(progress.after, Ordering::Relaxed);
        Ok(state.progress.insert(progress).after < until)
    }

    /// Asks the database where its copy of the journal ends. If the two have forked, the journal gets a new name there.
    fn find_progress(&self, connection: &mut Connection) -> Result<Progress, StoreError> {
        let mut chain = self.journal.chain().to_owned();
        let dir = self.journal.dir();
        loop {
            let row =
                connection.query("select sequence, hash from sayso.chains where chain = $1", &[&chain.as_str()])?.pop();
            let after = row.as_ref().map_or(Ok(0), |row| row.try_get::<_, i64>(0))?.unsigned_abs();
            let hash = row.as_ref().map_or(Ok(""), |row| row.try_get(1))?;
            // If retention has removed that line from the journal, there is no hash to compare and the end is accepted.
            let ours = Reader::new(dir, after.saturating_sub(1)).next(after)?;
            if after == 0 || ours.is_some_and(|link| link.sequence > after || link.hash == hash.as_bytes()) {
                self.shipped.store(after, Ordering::Relaxed);
                return Ok(Progress { chain, after, reader: Reader::new(dir, after) });
            }
            tracing::error!(
                chain,
                "the journal was cut or copied, and the database has another end of it; both are kept"
            );
            chain.push('+');
        }
    }
}
