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
    /// The sequence of the last event read or, before the first read, of the one to start after.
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

    /// Starts after the last line of a segment, which someone else has checked.
    pub(super) fn after_segment(dir: &Path, end: Head, thinned: bool) -> Self {
        Self { head: Some((end, thinned)), ..Self::new(dir, end.sequence) }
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

    /// Opens the file that holds what comes next. It tries again if retention removes that file meanwhile.
    fn next_segment(&mut self) -> Result<bool, JournalError> {
        loop {
            let segments = Segment::list(&self.dir)?;
            let Some(segment) = self.choose_next(&segments)? else { return Ok(false) };
            match segment.open() {
                Err(error) if error.kind() == ErrorKind::NotFound && Segment::list(&self.dir)? != segments => {}
                opened => {
                    self.lines = Some(opened?);
                    return Ok(true);
                }
            }
        }
    }

    fn choose_next<'a>(&self, segments: &'a [Segment]) -> Result<Option<&'a Segment>, JournalError> {
        let containing = segments.iter().rfind(|segment| segment.first <= self.after + 1);
        let Some(finished) = &self.lines else {
            return match self.head {
                Some(_) => containing.map(Some).ok_or(JournalError::Overtaken),
                None => Ok(containing.or(segments.first())),
            };
        };
        let later = segments.iter().find(|segment| segment.first > finished.segment.first);
        if finished.offset == 0 || !finished.line.is_empty() {
            // A crash can tear the newest segment, and no other.
            return later.map_or(Ok(None), |_| Err(finished.damaged("the line is cut short")));
        }
        let containing = containing.ok_or(JournalError::Overtaken)?;
        // A thinned file is replaced by a longer one when the next segment joins it, and a deleted one by its copy.
        Ok(if *containing != finished.segment || finished.has_been_replaced() { Some(containing) } else { later })
    }

    /// Returns the line last read. At the end of the journal it returns the incomplete last line, if there is one.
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
