//! How a view finds what is no longer live: among its own changes, in memory, or in the archive.

use std::{
    collections::VecDeque,
    iter,
    sync::Arc,
    time::{Duration, Instant},
};

use sayso_core::{
    approval::Approval,
    time::{Span, Time},
};

use super::{
    StoreError, View,
    archive::{Archive, Pick, number_of},
    record::{Record, keys},
    view::Found,
};

/// How many approvals one step of a list reads.
const STEP: usize = 128;
/// In a transaction no lookup begins later than this after the first, since a freeze may be waiting for it to end.
const LOOK_UP_WITHIN: Duration = Duration::from_millis(400);

/// What a view may take for granted, and so save a round trip to a shared authority. That checks it before committing.
#[derive(Clone, Copy, Default)]
pub struct Guesses {
    /// An id that is not at hand is of something too new for the replica, rather than too old.
    pub replica_is_behind: bool,
    /// A call that is being raised has not been raised in the last day, and its code is free.
    pub call_is_new: bool,
}

impl View {
    pub(super) fn archive(&self) -> Found<Option<&Arc<dyn Archive>>> {
        if self.is_hurried && self.first_lookup.get_or_init(Instant::now).elapsed() > LOOK_UP_WITHIN {
            let fix = "take fewer at once, or use their own agent's sidecar";
            return Err(StoreError::Failed(format!("the calls took too long to read from the database; {fix}")));
        }
        Ok(self.archive.as_ref())
    }

    /// A record that is not in the replica.
    pub(super) fn archived(&self, key: &str) -> Found<Option<Record>> {
        if let Some(record) = self.dropped.get(key) {
            return Ok(Some(record.clone()));
        }
        if let Some(json) = self.recent.lock().get(key) {
            return Ok(Some(serde_json::from_slice(&json)?));
        }
        if self.guesses.replica_is_behind {
            return Ok(None);
        }
        self.archive()?.map_or(Ok(None), |archive| archive.record(key))
    }

    /// Part of a list, with whatever this view has added to it.
    pub(super) fn listed(&self, list: &str, pick: Pick) -> Found<Vec<Approval>> {
        let mut found = self.archive()?.map_or(Ok(Vec::new()), |archive| archive.approvals(list, pick))?;
        found.retain(|approval| !self.dropped.contains_key(&keys::approval(&approval.id)));
        Ok(found.into_iter().chain(self.newly_listed(list)).collect())
    }

    /// The newest in a list that is nearly always empty.
    pub(super) fn last_if_any(&self, list: &str) -> Found<Option<Approval>> {
        let found = if self.guesses.call_is_new {
            self.scopes.borrow_mut().taken_as_empty.push(number_of(list));
            self.newly_listed(list).collect()
        } else {
            self.listed(list, Pick::Last)?
        };
        Ok(found.into_iter().max_by_key(keys::order))
    }

    fn newly_listed<'a>(&'a self, list: &'a str) -> impl Iterator<Item = Approval> + 'a {
        self.dropped.values().filter_map(move |record| match record {
            Record::Approval(approval) if record.is_in(list) => Some(approval.clone()),
            _ => None,
        })
    }

    /// The approvals in any state after the one with this `place`, oldest first.
    pub fn all_approvals(&self, after: &str) -> impl Iterator<Item = Found<Approval>> + use<'_> {
        let mut after = Some(after.to_owned());
        let mut step = VecDeque::new();
        iter::from_fn(move || {
            while step.is_empty() {
                match self.step_after(&after.take()?) {
                    Ok(next) => (step, after) = next,
                    Err(error) => return Some(Err(error)),
                }
            }
            step.pop_front().map(Ok)
        })
    }

    /// The next approvals, and the place to go on from if there may be more. The replica is read first, so one that
    /// closes meanwhile is seen twice rather than never.
    fn step_after(&self, after: &str) -> Found<(VecDeque<Approval>, Option<String>)> {
        let mut found = self.indexed(keys::ALL, after).take(STEP).collect::<Found<Vec<_>>>()?;
        let stored_end = found.get(STEP - 1).map(keys::order);
        let archived = self.listed(keys::ALL, Pick::From { time: time_of(after), count: STEP })?;
        // With its ties, that is all up to some time. The place just before the next microsecond is that time's end.
        let last_time = archived.iter().map(|approval| approval.create_time).max().filter(|_| archived.len() >= STEP);
        let archived_end = last_time.map(|time| keys::time(time + Span::microseconds(1)));
        let end = stored_end.into_iter().chain(archived_end).min();
        found.extend(archived);
        found.retain(|one| *keys::order(one) > *after && end.as_ref().is_none_or(|end| keys::order(one) <= *end));
        Ok((newest_versions(found).into(), end))
    }
}

/// Each approval once, oldest first.
pub(super) fn newest_versions(mut approvals: Vec<Approval>) -> Vec<Approval> {
    approvals.sort_by_cached_key(|approval| (keys::order(approval), std::cmp::Reverse(approval.revision)));
    approvals.dedup_by(|a, b| a.id == b.id);
    approvals
}

/// The time with which a place begins.
fn time_of(place: &str) -> Time {
    let micros = place.get(..16).and_then(|digits| i64::from_str_radix(digits, 16).ok());
    micros.map_or(Time::UNIX_EPOCH, |micros| Time::from_timestamp_micros(micros).unwrap_or(Time::MAX_UTC))
}
