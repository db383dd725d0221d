//! Reads the journal in order, across segments, checking the chain as it goes.

use std::{
    io::ErrorKind,
    path::{Path, PathBuf},
};

use super::{
    Event, JournalError,
    chain::{ChainLink, Head},
    segment::{Segment, SegmentReader},
};

pub struct Reader {
    dir: PathBuf,
    /// The last event passed: at first, the one to start after.
    after: u64,
    lines: Option<SegmentReader>,
    /// The chain as far as it has been read, and whether its last line's file was thinned.
    head: Option<(Head, bool)>,
}

impl Reader {
    /// Starts after that event, or at the oldest kept.
    pub fn new(dir: &Path, after: u64) -> Self {
        Self { dir: dir.to_owned(), after, lines: None, head: None }
    }

    /// Moves to the next line, if there is one up to `until`.
    pub fn next(&mut self, until: u64) -> Result<Option<ChainLink>, JournalError> {
        while self.after < until {
            let link = self.lines.as_mut().map(SegmentReader::next).transpose()?.flatten();
            match (link, &self.lines) {
                // Skipped lines count towards the chain too, or a file missing just after them would not show.
                (Some(link), Some(lines)) if link.sequence <= self.after => {
                    if self.head.is_none_or(|(head, _)| head.sequence < link.sequence) {
                        self.head = lines.head.map(|head| (head, lines.segment.thinned));
                    }
                }
                (Some(link), Some(lines)) => {
                    let thinned = lines.segment.thinned;
                    let head = match self.head {
                        Some((head, was_thinned)) => {
                            head.follow(&link, thinned || was_thinned).map_err(|problem| lines.damaged(problem))?
                        }
                        None => lines.head.unwrap_or(Head::EMPTY),
                    };
                    self.after = link.sequence;
                    self.head = Some((head, thinned));
                    return Ok(Some(link));
                }
                _ => {
                    if !self.next_segment()? {
                        break;
                    }
                }
            }
        }
        Ok(None)
    }

    /// Opens the file that holds what comes next. Retention may be at work meanwhile.
    fn next_segment(&mut self) -> Result<bool, JournalError> {
        loop {
            let segments = Segment::list(&self.dir)?;
            let Some(segment) = self.choose(&segments)? else { return Ok(false) };
            match segment.open() {
                Err(error) if error.kind() == ErrorKind::NotFound && Segment::list(&self.dir)? != segments => {}
                opened => {
                    self.lines = Some(opened?);
                    return Ok(true);
                }
            }
        }
    }

    fn choose<'a>(&self, segments: &'a [Segment]) -> Result<Option<&'a Segment>, JournalError> {
        let holder = segments.iter().rfind(|segment| segment.first <= self.after + 1);
        let Some(done) = &self.lines else { return Ok(holder.or(segments.first())) };
        let later = segments.iter().find(|segment| segment.first > done.segment.first);
        if done.offset == 0 || !done.line.is_empty() {
            // A crash can tear the newest segment, and no other.
            return later.map_or(Ok(None), |_| Err(done.damaged("the line is cut short")));
        }
        let holder = holder.ok_or(JournalError::Overtaken)?;
        // A thinned file is replaced by a longer one when the next segment joins it, and a deleted one by its copy.
        Ok(if *holder != done.segment || done.has_been_replaced() { Some(holder) } else { later })
    }

    /// The line last read. After the end, what there is of a torn one.
    pub fn line(&self) -> &[u8] {
        self.lines.as_ref().map_or(&[], |lines| &lines.line)
    }

    pub fn event(&self) -> Result<Event, JournalError> {
        self.lines.as_ref().ok_or(JournalError::Overtaken)?.event()
    }

    pub(super) fn after(&self) -> u64 {
        self.after
    }

    pub(super) fn head(&self) -> Option<Head> {
        self.head.map(|(head, _)| head)
    }

    pub(super) fn in_thinned_segment(&self) -> bool {
        self.head.is_some_and(|(_, thinned)| thinned)
    }

    pub(super) fn refresh(&mut self) -> std::io::Result<()> {
        self.lines.as_mut().map_or(Ok(()), SegmentReader::refresh)
    }
}
