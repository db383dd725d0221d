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

use super::{Target, connection::Connection};
use crate::{
    audit::{Bundle, Journal, Reader},
    identity::SigningKey,
    store::{RealClock, StoreError},
    system::clock,
};

const TIDY_EVERY: Duration = Duration::from_secs(30);

pub struct Shipper {
    /// Audit streams share its connection.
    pub(super) line: Arc<Mutex<Line>>,
    journal: Arc<Journal>,
    policy: Arc<ArcSwap<Policy>>,
    signing_key: Arc<ArcSwap<SigningKey>>,
    clock: Arc<RealClock>,
    /// The last event that the database is known to have. Retention must keep what follows it.
    shipped: Arc<AtomicU64>,
    failures: AtomicU64,
}

pub(super) struct Line {
    pub connection: Connection,
    /// `None` after any failure, since only the database knows what arrived.
    place: Option<Place>,
    tidied_at: Instant,
    is_failing: bool,
}

struct Place {
    /// The journal's name in the database.
    chain: String,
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
        let line = Line {
            connection: Connection::new(target, true)?,
            place: None,
            tidied_at: Instant::now(),
            is_failing: false,
        };
        Ok(Self {
            line: Arc::new(Mutex::new(line)),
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

    /// Ships what is on the disk by now, and tidies if that is due. It blocks.
    pub fn work(&self) {
        let until = *self.journal.synced().borrow();
        while self.step(&mut self.line.blocking_lock(), |line| self.ship(line, until)) {}

        let period = (self.policy.load().retention.keep_for / 8).to_std().unwrap_or_default().min(TIDY_EVERY);
        let mut line = self.line.blocking_lock();
        if line.tidied_at.elapsed() >= period
            && let Some(time) = self.clock.deletion_time()
            && !self
                .step(&mut line, |line| Ok(line.connection.query_one("select sayso.tidy($1)", &[&time])?.try_get(0)?))
        {
            line.tidied_at = Instant::now();
        }
    }

    /// Ships all that has been answered so far, or as much as it can in this time.
    pub async fn flush(self: &Arc<Self>, patience: Duration) {
        let ship_all = async {
            let journal = self.journal.clone();
            let until = tokio::task::spawn_blocking(move || journal.sync()).await.ok()?.ok()?;
            loop {
                let shipper = self.clone();
                let mut line = self.line.clone().lock_owned().await;
                let step = move || shipper.step(&mut line, |line| shipper.ship(line, until));
                if !tokio::task::spawn_blocking(step).await.ok()? {
                    return Some(());
                }
            }
        };
        tokio::time::timeout(patience, ship_all).await.ok();
    }

    /// Whether `work` went well and has more to do.
    fn step(&self, line: &mut Line, work: impl FnOnce(&mut Line) -> Result<bool, StoreError>) -> bool {
        line.connection.freshen();
        let outcome = work(line);
        if let Err(error) = &outcome {
            self.failures.fetch_add(1, Ordering::Relaxed);
            if !line.is_failing {
                tracing::error!(%error, "the audit is not reaching the database; it waits in the local journal");
            }
        }
        line.is_failing = outcome.is_err();
        outcome.unwrap_or(false)
    }

    fn ship(&self, line: &mut Line, until: u64) -> Result<bool, StoreError> {
        let mut place = line.place.take().map_or_else(|| self.find_place(&mut line.connection), Ok)?;
        if let Some(bundle) = Bundle::read(&mut place.reader, until, &self.signing_key.load())? {
            let retention = self.policy.load().retention;
            let [hash, retained] = bundle.end.text();
            // The journal's times are this machine's, and the database deletes by its own.
            let expire_time = bundle.time + (self.clock.read().steady - clock::now()) + retention.keep_for;
            let row = line.connection.query_one(
                "select sayso.ship($1, $2, $3, $4, $5, $6, $7, $8, $9, $10, $11, $12)",
                &[
                    &(place.after as i64),
                    &place.chain.as_str(),
                    &(bundle.end.sequence as i64),
                    &hash,
                    &retained,
                    &bundle.signature.as_str(),
                    &bundle.time,
                    &expire_time,
                    &bundle.lines.as_slice(),
                    &bundle.thinned,
                    &bundle.thinner(),
                    &(retention.max_size.min(1 << 62) as i64),
                ],
            )?;
            if !row.try_get::<_, bool>(0)? {
                return Ok(true);
            }
            place.after = bundle.end.sequence;
        } else {
            line.place = Some(place);
            return Ok(false);
        }
        self.shipped.store(place.after, Ordering::Relaxed);
        Ok(line.place.insert(place).after < until)
    }

    fn find_place(&self, connection: &mut Connection) -> Result<Place, StoreError> {
        let mut chain = self.journal.chain().to_owned();
        let dir = self.journal.dir();
        loop {
            let row =
                connection.query("select sequence, hash from sayso.chains where chain = $1", &[&chain.as_str()])?.pop();
            let after = row.as_ref().map_or(Ok(0), |row| row.try_get::<_, i64>(0))?.unsigned_abs();
            let hash = row.as_ref().map_or(Ok(""), |row| row.try_get(1))?;
            // Retention may have taken that very line, which then cannot disagree.
            let ours = Reader::new(dir, after.saturating_sub(1)).next(after)?;
            if after == 0 || ours.is_some_and(|link| link.sequence > after || link.hash == hash.as_bytes()) {
                self.shipped.store(after, Ordering::Relaxed);
                return Ok(Place { chain, after, reader: Reader::new(dir, after) });
            }
            tracing::error!(
                chain,
                "the journal was cut or copied, and the database has another end of it; both are kept"
            );
            chain.push('+');
        }
    }
}
