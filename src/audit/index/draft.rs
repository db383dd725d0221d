//! An index in memory, which grows as its segment does.

use std::collections::BTreeMap;

use super::{Entry, Extent, IndexKey, Subject};
use crate::audit::{
    JournalError,
    chain::{ChainLink, Head},
    segment::{Place, SegmentReader},
    terms::decision_term,
};

#[derive(Default)]
pub struct Draft {
    pub entries: BTreeMap<i64, Vec<Entry>>,
    extent: Option<Extent>,
    /// Where the last line that it covers starts.
    last_line: Place,
}

/// How far to read.
#[derive(Clone, Copy)]
pub enum Goal {
    EndOfFile,
    Event(u64),
    /// Up to the last retained event before this head. The retained events' own chain shows that none was missed, so the
    /// lines between them are not checked.
    Retained(Head),
}

impl Draft {
    /// The extent, if there is nothing more to read for this goal.
    pub fn reaches(&self, goal: Goal) -> Option<Extent> {
        self.extent.filter(|Extent { end, .. }| match goal {
            Goal::EndOfFile => false,
            Goal::Event(sequence) => end.sequence >= sequence,
            Goal::Retained(head) => end.retained == head.retained,
        })
    }

    /// The extent, if someone who knew of a later sync has already taken it past this event.
    pub fn is_past(&self, sequence: u64) -> Option<Extent> {
        self.extent.filter(|extent| extent.end.sequence > sequence)
    }

    pub fn extend(&mut self, mut lines: SegmentReader, subject: Subject, goal: Goal) -> Result<Extent, JournalError> {
        if let Some(extent) = self.extent {
            lines.resume_after(self.last_line, extent.end)?;
        }
        loop {
            if let Some(extent) = self.reaches(goal) {
                return Ok(extent);
            }
            let link = if matches!(goal, Goal::Retained(_)) { lines.next_retained()? } else { lines.next()? };
            match (link.zip(lines.head), self.extent, goal) {
                (Some((link, end)), ..) => self.add(&lines, &link, end, subject)?,
                (None, Some(extent), Goal::EndOfFile) => return lines.must_have_ended_whole().map(|()| extent),
                _ => return Err(lines.damaged("lines are missing from the end, or were changed")),
            }
        }
    }

    fn add(
        &mut self,
        lines: &SegmentReader,
        link: &ChainLink,
        end: Head,
        subject: Subject,
    ) -> Result<(), JournalError> {
        let is_retained = link.previous_retained.is_some();
        let keys = match subject {
            Subject::Events => {
                let event = lines.event()?;
                let terms = event.terms().into_iter().chain(decision_term(&event.decision_id));
                terms.map(|term| IndexKey { term, ..IndexKey::default() }).collect()
            }
            Subject::Records(keys) if is_retained => {
                keys(&lines.event()?).map_err(|_| lines.damaged("a record is unreadable"))?
            }
            Subject::Records(_) => Vec::new(),
        };
        let extent = match self.extent {
            Some(extent) => extent,
            None => Extent { before: Head::before(link), end, start_time: lines.event()?.time, retained_bytes: 0 },
        };
        let retained_bytes = extent.retained_bytes + if is_retained { lines.line.len() as u64 } else { 0 };
        self.extent = Some(Extent { end, retained_bytes, ..extent });
        self.last_line = lines.place;
        for IndexKey { term, time, forget_time } in keys {
            let entry = Entry { sequence: link.sequence, place: lines.place, time, forget_time };
            let entries = self.entries.entry(term).or_insert_with(|| Vec::with_capacity(1));
            if entries.last() != Some(&entry) {
                entries.push(entry);
            }
        }
        Ok(())
    }
}
