//! A lone sidecar's archive: the records in its journal, found through the journal's index.
//!
//! An older version of a grant could be redeemed twice, so only the newest line that holds a record ever counts.

use std::{
    collections::{BTreeMap, HashMap},
    io,
    sync::{
        Arc,
        atomic::{AtomicU64, Ordering},
    },
};

use prost::Message;
use sayso_core::{
    approval::Approval,
    digest::time_of_id,
    time::{Span, Time},
};

use super::{
    Payload, RealClock, Record,
    archive::{Archive, Pick, number_of},
    record::keys,
    view::Found,
};
use crate::{
    audit::{Event, IndexKey, Inputs, Journal, JournalError, Search},
    proto::EventKind,
};

/// A closed approval is forgotten a day after its last line at most. The second day allows for steps of the clock.
const HORIZON: Span = Span::days(2);
/// One answer's payloads end with the one that takes them past this size.
const PAYLOAD_BYTES: usize = 4 << 20;

pub struct JournalArchive {
    journal: Arc<Journal>,
    clock: Arc<RealClock>,
    grants_after: AtomicU64,
}

impl JournalArchive {
    pub fn new(journal: Arc<Journal>, clock: Arc<RealClock>) -> Self {
        journal.index_records(index_keys);
        Self { journal, clock, grants_after: AtomicU64::new(0) }
    }

    /// Hides the grants that were last written at or before this event, since a journal that was cut may have lost their
    /// redemptions. This is not stored, so it must be said again after a restart.
    pub fn ignore_grants_through(&self, sequence: u64) {
        self.grants_after.fetch_max(sequence, Ordering::Relaxed);
    }

    fn look_up<T>(&self, work: impl Fn(&Lookup<'_>) -> Result<T, JournalError>) -> Found<T> {
        let steady = self.clock.read().steady;
        let grants_after = self.grants_after.load(Ordering::Relaxed);
        Ok(self.journal.search(|search| work(&Lookup { search, steady, grants_after }))?)
    }
}

impl Archive for JournalArchive {
    fn record(&self, key: &str) -> Found<Option<Record>> {
        self.look_up(|lookup| Ok(lookup.last_version(key)?.filter(|record| !record.is_live())))
    }

    fn approvals(&self, list: &str, pick: Pick) -> Found<Vec<Approval>> {
        self.look_up(|lookup| lookup.approvals(list, pick))
    }

    fn payloads(&self, ids: Vec<String>) -> Found<HashMap<String, Vec<u8>>> {
        self.look_up(|lookup| {
            let mut payloads = HashMap::new();
            let mut bytes = 0;
            for id in &ids {
                let encoded = lookup.payload(id)?.map(|payload| payload.encode_to_vec()).unwrap_or_default();
                bytes += encoded.len();
                payloads.insert(id.clone(), encoded);
                if bytes >= PAYLOAD_BYTES {
                    break;
                }
            }
            Ok(payloads)
        })
    }
}

struct Lookup<'a> {
    search: &'a Search<'a>,
    steady: Time,
    grants_after: u64,
}

impl Lookup<'_> {
    /// The record as it was last committed, live or not, unless it has been forgotten.
    fn last_version(&self, key: &str) -> Result<Option<Record>, JournalError> {
        // A policy may let a grant last for any time, so its lines are sought back to when it was issued.
        let issued = key.strip_prefix(keys::GRANT).and_then(time_of_id);
        for hit in self.search.hits(number_of(key), issued.unwrap_or(self.steady).min(self.steady) - HORIZON) {
            let event = self.search.read(&hit?)?;
            if let Some(record) = records(&event).map_err(unreadable)?.into_iter().rfind(|record| record.key() == key) {
                let is_ignored = matches!(record, Record::Grant(_)) && event.sequence <= self.grants_after;
                let is_forgotten = record.forget_time().is_some_and(|time| time <= self.steady);
                return Ok((!is_ignored && !is_forgotten).then_some(record));
            }
        }
        Ok(None)
    }

    fn approvals(&self, list: &str, pick: Pick) -> Result<Vec<Approval>, JournalError> {
        // An entry's rank is its time, negated where the latest are wanted.
        let (sign, mut least_rank, count) = match pick {
            Pick::Last => (-1, i64::MIN, 1),
            Pick::From { time, count } => (1, time.timestamp_micros(), count),
        };
        let mut found = HashMap::new();
        // An entry may be of a version that has been replaced, so one round of the best entries may not be enough.
        while found.len() < count {
            let mut best = BTreeMap::<_, Vec<_>>::new();
            for hit in self.search.hits(number_of(list), self.steady - HORIZON) {
                let hit = hit?;
                if sign * hit.time() >= least_rank && hit.forget_time() > self.steady.timestamp_micros() {
                    best.entry(sign * hit.time()).or_default().push(hit);
                }
                if best.len() > count {
                    best.pop_last();
                }
            }
            let is_last_round = best.len() < count;
            for (rank, hits) in best {
                if found.len() >= count {
                    break;
                }
                let is_here = |record: &Record| {
                    record.lists().iter().any(|(name, time)| name == list && sign * time.timestamp_micros() == rank)
                };
                for hit in hits {
                    for key in records(&self.search.read(&hit)?).map_err(unreadable)?.iter().map(Record::key) {
                        if !found.contains_key(&key)
                            && let Some(Record::Approval(approval)) = self.last_version(&key)?.filter(is_here)
                        {
                            found.insert(key, approval);
                        }
                    }
                }
                least_rank = rank + 1;
            }
            if is_last_round {
                break;
            }
        }
        Ok(found.into_values().collect())
    }

    fn payload(&self, id: &str) -> Result<Option<Payload>, JournalError> {
        let Some(Record::Approval(approval)) = self.last_version(&keys::approval(id))? else { return Ok(None) };
        for hit in self.search.hits(number_of(&keys::payload(id)), approval.create_time - HORIZON) {
            let event = self.search.read(&hit?)?;
            if event.kind == EventKind::ApprovalRequested && event.approval_id == id {
                let payload = payload_of(event);
                return Ok(Some(if approval.holds_secret { payload.without_secrets() } else { payload }));
            }
        }
        Ok(None)
    }
}

/// The payload as the event that raised its approval has it: redacted, and without `resume_state`.
fn payload_of(event: Event) -> Payload {
    Payload {
        // Only masked arguments have no hash.
        masked_args_json: if event.args_hash.is_empty() { event.args_json.clone() } else { String::new() },
        args_json: event.args_json,
        reason: event.message,
        reason_declared: event.reason_declared,
        preview: event.preview.map(Into::into),
        context: event.context.map(Into::into),
        effects: event.effects,
        labels: event.labels,
        mark_notes: event.mark_notes,
        inputs: (event.inputs != Inputs::default()).then(|| Inputs { resolved: None, ..event.inputs }.into()),
        ..Payload::default()
    }
}

/// The event's records of the kinds that are not always live.
fn records(event: &Event) -> serde_json::Result<Vec<Record>> {
    let records = event.records.iter().map(|record| serde_json::from_str(record.get()));
    records.filter(|record| matches!(record, Ok(Record::Approval(_) | Record::Grant(_)) | Err(_))).collect()
}

fn unreadable(_: serde_json::Error) -> JournalError {
    io::Error::other("a record is unreadable").into()
}

fn index_keys(event: &Event) -> serde_json::Result<Vec<IndexKey>> {
    let named = |name: &str| IndexKey { term: number_of(name), ..IndexKey::default() };
    let mut found = Vec::new();
    if event.kind == EventKind::ApprovalRequested {
        found.push(named(&keys::payload(&event.approval_id)));
    }
    for record in records(event)? {
        found.push(named(&record.key()));
        let forget_time = record.forget_time().map_or(i64::MAX, |time| time.timestamp_micros());
        for (list, time) in record.lists() {
            found.push(IndexKey { time: time.timestamp_micros(), forget_time, ..named(&list) });
        }
    }
    Ok(found)
}

#[cfg(test)]
mod tests;
