//! A run of one chain's lines, signed, as a fleet's database keeps it.

use std::io;

use sayso_core::time::Time;

use super::{
    Event, JournalError, Reader,
    chain::{ChainLink, FormattedTime, Head, Unsealed},
    checkpoint::Checkpoint,
};
use crate::identity::SigningKey;

/// A bundle ends with the line that takes it past this size.
const TARGET_BYTES: usize = 1 << 20;

pub struct Bundle {
    pub chain: String,
    pub end: Head,
    /// A signed checkpoint over `end`.
    pub signature: String,
    /// The time of its last event.
    pub time: Time,
    pub lines: Vec<u8>,
    /// Whether retention has removed checks from it, or from just before it.
    pub thinned: bool,
    /// Of a commit that has its place: the running hash of the fleet's commits, up to this one.
    pub order_hash: Option<String>,
}

/// Some consecutive bundles, and the state of the database's audit when they were read.
pub struct BundlePage {
    pub fleet: String,
    /// The number of the newest bundle in the database. Bundles are numbered from 1, in the order of their arrival.
    pub newest: u64,
    /// The number of the last bundle that retention has removed or thinned.
    pub trimmed_through: u64,
    /// Each bundle comes with its number.
    pub bundles: Vec<(u64, Bundle)>,
}

impl Bundle {
    /// Chains a commit's events on to `head`, and signs them with the running hash of the commits that it `follows`.
    pub fn seal(
        chain: &str,
        head: Head,
        follows: &str,
        time: Time,
        events: &[Event],
        key: &SigningKey,
    ) -> io::Result<Self> {
        let mut lines = Vec::new();
        let end = head.seal(chain, &FormattedTime::of(time), &Unsealed::group(events)?, &mut lines)?;
        let signature = key.sign(&Checkpoint { follows: Some(follows.to_owned()), ..Checkpoint::of(chain, &end) })?;
        Ok(Self { chain: chain.to_owned(), end, signature, time, lines, thinned: false, order_hash: None })
    }

    /// Bundles and signs a journal's next lines, up to the event `until`. Returns `None` if there are none.
    pub fn read(reader: &mut Reader, until: u64, key: &SigningKey) -> Result<Option<Self>, JournalError> {
        reader.refresh()?;
        let mut lines = Vec::new();
        let mut last_line = 0;
        let mut thinned = false;
        while lines.len() < TARGET_BYTES
            && let expected = reader.after() + 1
            && let Some(link) = reader.next(until)?
        {
            last_line = lines.len();
            thinned = thinned || link.sequence != expected;
            lines.extend_from_slice(reader.line());
        }
        let Some(end) = reader.head().filter(|_| !lines.is_empty()) else { return Ok(None) };
        let Event { chain, time, .. } = serde_json::from_slice(&lines[last_line..]).map_err(io::Error::from)?;
        Ok(Some(Self {
            signature: key.sign(&Checkpoint::of(&chain, &end))?,
            chain,
            end,
            time,
            lines,
            thinned,
            order_hash: None,
        }))
    }

    /// Returns the lines that thinning would leave, or `None` if it would remove nothing.
    pub fn retained_lines(&self) -> Option<Vec<u8>> {
        let kept: Vec<_> = self.each_line().filter(|line| ChainLink::is_retained(line)).collect();
        Some(kept.concat()).filter(|kept| kept.len() < self.lines.len())
    }

    /// Parses the events. The one that the bundle's signature ends at is given that signature, unless it has its own,
    /// so that a reader can keep it as a checkpoint.
    pub fn events(&self) -> Result<Vec<Event>, String> {
        let event = |line| {
            let link = ChainLink::parse(line)?;
            let mut event = link.event(line)?;
            if link.sequence == self.end.sequence && event.signature.is_empty() {
                event.signature.clone_from(&self.signature);
            }
            Ok(event)
        };
        self.each_line().map(event).collect()
    }

    pub(super) fn each_line(&self) -> impl Iterator<Item = &[u8]> {
        let mut start = 0;
        let ends = memchr::memchr_iter(b'\n', &self.lines).map(|at| at + 1).chain([self.lines.len()]);
        ends.map(move |end| &self.lines[std::mem::replace(&mut start, end)..end]).filter(|line| !line.is_empty())
    }
}
