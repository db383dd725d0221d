//! The authority's clock, which all time limits run on: this machine's for a lone sidecar, and the database's in a fleet.

mod tracker;

use std::{
    fs::{self, File},
    io,
    os::unix::fs::FileExt,
    path::Path,
    sync::Arc,
};

use chrono::SubsecRound;
use parking_lot::Mutex;
use rustix::time::{ClockId, clock_gettime};
use sayso_core::time::{Span, Time};
use serde::{Deserialize, Serialize};

use self::tracker::Tracker;
pub use self::tracker::{Doubt, Reading};
use crate::system::clock;

#[derive(Clone)]
pub enum Clock {
    Real(Arc<RealClock>),
    /// It moves only when it is told to, as in a policy's tests.
    Scripted(Arc<Mutex<Time>>),
}

impl Clock {
    pub fn read(&self) -> Reading {
        match self {
            Self::Real(clock) => clock.read(),
            Self::Scripted(time) => {
                let now = *time.lock();
                Reading { now, steady: now }
            }
        }
    }

    pub fn doubt(&self) -> Option<Doubt> {
        self.track(|tracker| tracker.doubt(uptime())).flatten()
    }

    pub fn adopt_doubt(&self, stored: Option<Doubt>) {
        self.track(|tracker| tracker.adopt_doubt(stored, uptime()));
    }

    /// How far the clock has been set back since the store's `latest` record of such a step.
    pub fn unrecorded_setback(&self, latest: Option<Time>) -> Option<Span> {
        self.track(|tracker| {
            tracker.clear_if_recorded(latest, uptime());
            tracker.setback()
        })
        .flatten()
    }

    fn track<T>(&self, work: impl FnOnce(&mut Tracker) -> T) -> Option<T> {
        let Self::Real(clock) = self else { return None };
        Some(work(&mut clock.state.lock().tracker))
    }
}

/// What the store knows of the clock's jumps.
#[derive(Clone, Default, Serialize, Deserialize)]
pub struct ClockSteps {
    /// The total of all steps back.
    pub set_back: Span,
    /// When the latest of them was recorded.
    pub last_setback: Option<Time>,
    /// While open approvals' deadlines are being moved: by how much, and the place of the last that has been.
    pub moving: Option<(Span, String)>,
    pub doubt: Option<Doubt>,
}

impl ClockSteps {
    /// The time by which to judge a deadline that was set when `set_back` was `then`.
    pub fn time_for(&self, then: Span, now: Time) -> Time {
        now + (self.set_back - then).max(Span::zero())
    }
}

pub struct RealClock {
    state: Mutex<State>,
    file: File,
}

#[derive(Clone, Serialize, Deserialize)]
struct State {
    format: u32,
    /// Uptimes from different boots cannot be compared.
    boot_id: Option<String>,
    /// Whether the clock is a database's.
    is_shared: bool,
    tracker: Tracker,
}

impl RealClock {
    /// Goes on from what `path` holds. A file that is missing or unreadable only means that no earlier step is known.
    pub fn open(path: &Path, is_shared: bool) -> io::Result<Self> {
        const FORMAT: u32 = 2;
        let file = File::options().read(true).write(true).create(true).truncate(false).open(path)?;
        let boot_id = fs::read_to_string("/proc/sys/kernel/random/boot_id").ok();
        let saved = serde_json::from_reader::<_, State>(io::BufReader::new(&file)).ok();
        let tracker = match saved.filter(|saved| saved.format == FORMAT && saved.is_shared == is_shared) {
            Some(saved) if boot_id.is_some() && saved.boot_id == boot_id => saved.tracker,
            earlier => Tracker::new(clock::now(), uptime(), earlier.map(|earlier| earlier.tracker)),
        };
        Ok(Self { state: Mutex::new(State { format: FORMAT, boot_id, is_shared, tracker }), file })
    }

    /// Each write has the same length, so that it replaces the last one whole and needs no more room.
    pub fn save(&self) -> io::Result<()> {
        let json = serde_json::to_string(&*self.state.lock())?;
        self.file.write_all_at(format!("{json:<511}\n").as_bytes(), 0)
    }

    pub fn read(&self) -> Reading {
        let Reading { now, steady } = self.state.lock().tracker.read(uptime());
        Reading { now: now.trunc_subsecs(6), steady: steady.trunc_subsecs(6) }
    }

    /// The time by which things may be deleted: the earliest that any clock here gives. `None` until the authority's
    /// clock has been seen.
    pub fn deletion_time(&self) -> Option<Time> {
        let is_measured = self.state.lock().tracker.is_measured;
        is_measured.then(|| self.read().steady.min(clock::now()))
    }

    /// The clock has just answered `time` to a question that was asked at that `uptime`.
    pub(super) fn observe(&self, time: Time, asked: Span) {
        let mut state = self.state.lock();
        let is_first = !state.tracker.is_measured;
        let step = state.tracker.observe(time, asked, uptime());
        drop(state);
        // A restart during an outage has only this file to go by, and may come before the next periodic save.
        if is_first || step.is_some() {
            self.save().ok();
        }
        if let Some(step) = step {
            tracing::warn!(seconds = step.num_seconds(), "the clock that time limits run on has jumped");
        }
    }
}

/// It cannot be set, and unlike `Instant` it goes on while the machine sleeps.
pub(super) fn uptime() -> Span {
    let time = clock_gettime(ClockId::Boottime);
    Span::seconds(time.tv_sec) + Span::microseconds(time.tv_nsec / 1000)
}
