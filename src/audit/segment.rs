//! The journal's files. Each is named after its first event.

use std::{
    fs::{self, File, Metadata},
    io::{self, BufRead, BufReader, Seek, SeekFrom},
    os::unix::fs::MetadataExt,
    path::{Path, PathBuf},
};

use super::{
    Event, FORMAT, JournalError,
    chain::{ChainLink, Head},
    gzip::Block,
};

#[derive(Clone, Debug, PartialEq, Eq)]
pub struct Segment {
    pub first: u64,
    /// Whether retention has left only the retained events.
    pub thinned: bool,
    pub compressed: bool,
    pub path: PathBuf,
}

/// Where a line starts. It is stored as protobuf, in an index.
#[derive(Clone, Copy, PartialEq, prost::Message)]
pub struct Place {
    /// The offset in the file of the line, or of its compressed block.
    #[prost(uint64, tag = "1")]
    pub offset: u64,
    /// How many bytes of that block's lines come before it.
    #[prost(uint64, tag = "2")]
    pub skip: u64,
}

impl Segment {
    pub fn new(dir: &Path, first: u64, thinned: bool) -> Self {
        let path = dir.join(format!("{first:020}{}.jsonl", if thinned { ".kept" } else { "" }));
        Self { first, thinned, compressed: false, path }
    }

    /// The same segment, compressed or not.
    pub fn in_form(&self, compressed: bool) -> Self {
        let path = match (self.compressed, compressed) {
            (false, true) => self.path.with_extension("jsonl.gz"),
            (true, false) => self.path.with_extension(""),
            _ => self.path.clone(),
        };
        Self { compressed, path, ..*self }
    }

    /// Removes the file, after any compressed copy that a crash left beside it.
    pub fn remove(&self) -> io::Result<()> {
        if !self.compressed {
            fs::remove_file(self.in_form(true).path).ok();
        }
        fs::remove_file(&self.path)
    }

    /// Lists the segments in `dir`, oldest first.
    pub fn list(dir: &Path) -> io::Result<Vec<Self>> {
        let mut segments = Vec::new();
        for entry in fs::read_dir(dir)? {
            let name = entry?.file_name();
            let name = name.to_str().unwrap_or_default();
            let plain = name.strip_suffix(".gz").unwrap_or(name);
            let Some(stem) = plain.strip_suffix(".jsonl") else { continue };
            let digits = stem.strip_suffix(".kept").unwrap_or(stem);
            if let (20, Ok(first)) = (digits.len(), digits.parse()) {
                segments.push(Self::new(dir, first, digits != stem).in_form(plain != name));
            }
        }
        segments.sort_by_key(|segment| (segment.first, segment.thinned, segment.compressed));
        // A crash while thinning or compressing can leave a segment in two forms. The earlier one is used.
        segments.dedup_by_key(|segment| segment.first);
        Ok(segments)
    }

    pub fn open(&self) -> io::Result<SegmentReader> {
        let file = BufReader::with_capacity(64 * 1024, File::open(&self.path)?);
        Ok(SegmentReader {
            segment: self.clone(),
            file,
            block: self.compressed.then(Block::default),
            line: Vec::new(),
            place: Place::default(),
            number: 0,
            offset: 0,
            head: None,
        })
    }

    /// Returns the first event, or `None` if its line is incomplete.
    pub fn header(&self) -> Result<Option<Event>, JournalError> {
        let mut lines = self.open()?;
        lines.next()?.map(|_| lines.event()).transpose()
    }
}

/// Makes the creation, renaming or removal of a file in `dir` survive a power cut.
pub fn sync_dir(dir: &Path) -> io::Result<()> {
    File::open(dir)?.sync_all()
}

/// Reads one segment's lines, and checks each against the one before.
pub struct SegmentReader {
    pub segment: Segment,
    file: BufReader<File>,
    /// Only a compressed segment has this.
    block: Option<Block>,
    /// The line last read. At the end of the file it holds whatever followed the last line feed.
    pub line: Vec<u8>,
    pub place: Place,
    number: u64,
    /// Where the next line starts, if the file is not compressed.
    pub offset: u64,
    pub head: Option<Head>,
}

impl SegmentReader {
    pub fn next(&mut self) -> Result<Option<ChainLink>, JournalError> {
        if !self.read_line()? {
            return Ok(None);
        }
        if self.head.is_none() {
            self.check_format()?;
        }
        let link = ChainLink::parse(&self.line).map_err(|problem| self.damaged(problem))?;
        let head = self.head.unwrap_or(Head { sequence: self.segment.first.saturating_sub(1), ..Head::before(&link) });
        let thinned = self.segment.thinned && self.head.is_some();
        self.head = Some(head.follow(&link, thinned).map_err(|problem| self.damaged(problem))?);
        Ok(Some(link))
    }

    /// Moves to the next retained line, and checks only that it follows the retained line before it.
    pub fn next_retained(&mut self) -> Result<Option<ChainLink>, JournalError> {
        let Some(head) = self.head else { return self.next() };
        while self.read_line()? {
            if ChainLink::is_retained(&self.line) {
                let link = ChainLink::parse(&self.line).map_err(|problem| self.damaged(problem))?;
                if link.previous_retained != Some(head.retained) {
                    return Err(self.damaged("a retained event before this one was changed or removed"));
                }
                self.head = Some(Head { sequence: link.sequence, hash: link.hash, retained: link.hash });
                return Ok(Some(link));
            }
        }
        Ok(None)
    }

    /// Reads the event that an index has placed here. Only the line's own hash is checked.
    pub fn event_at(&mut self, place: Place, sequence: u64) -> Result<Event, JournalError> {
        self.read_line_at(place, sequence)?;
        match ChainLink::parse(&self.line) {
            Ok(link) if link.sequence == sequence => self.event(),
            _ => Err(self.damaged(format!("event {sequence} was changed or moved"))),
        }
    }

    /// Goes on after the line at `place`, where an earlier reader had reached `head`.
    pub fn resume_after(&mut self, place: Place, head: Head) -> Result<(), JournalError> {
        self.head = Some(head);
        self.read_line_at(place, head.sequence)
    }

    fn read_line_at(&mut self, place: Place, sequence: u64) -> Result<(), JournalError> {
        // In a thinned segment, this is the number that the line had before.
        self.number = sequence.saturating_sub(self.segment.first);
        self.offset = place.offset;
        match &mut self.block {
            Some(block) => block.seek(&mut self.file, place).map_err(|error| self.bad_block(error))?,
            None => self.refresh()?,
        }
        self.read_line().map(drop)
    }

    /// Returns whether there was a whole line.
    fn read_line(&mut self) -> Result<bool, JournalError> {
        self.line.clear();
        self.number += 1;
        self.place = match &mut self.block {
            Some(block) => block.read_line(&mut self.file, &mut self.line).map_err(|error| self.bad_block(error))?,
            None => self.file.read_until(b'\n', &mut self.line).map(|_| Place { offset: self.offset, skip: 0 })?,
        };
        let is_whole = self.line.ends_with(b"\n");
        if is_whole {
            self.offset += self.line.len() as u64;
        }
        Ok(is_whole)
    }

    fn bad_block(&self, error: io::Error) -> JournalError {
        match error.raw_os_error() {
            Some(_) => error.into(),
            None => self.damaged(format!("the compressed block is unreadable: {error}")),
        }
    }

    /// A crash can tear the newest segment, and no other.
    pub fn must_have_ended_whole(&self) -> Result<(), JournalError> {
        if self.line.is_empty() { Ok(()) } else { Err(self.damaged("the line is cut short")) }
    }

    pub fn metadata(&self) -> io::Result<Metadata> {
        self.file.get_ref().metadata()
    }

    fn check_format(&self) -> Result<(), JournalError> {
        #[derive(serde::Deserialize)]
        struct Header {
            format: u32,
        }
        match serde_json::from_slice(&self.line) {
            Ok(Header { format: 1..=FORMAT }) => Ok(()),
            Ok(Header { format }) if format > FORMAT => Err(JournalError::Newer(format)),
            _ => Err(self.damaged("a segment's first line is missing or was changed")),
        }
    }

    /// Parses the line last read.
    pub fn event(&self) -> Result<Event, JournalError> {
        serde_json::from_slice(&self.line).map_err(|error| self.damaged(format!("the event is unreadable: {error}")))
    }

    /// Whether its path now leads to another file.
    pub fn has_been_replaced(&self) -> bool {
        let files = self.segment.path.metadata().ok().zip(self.metadata().ok());
        files.is_some_and(|(named, open)| named.ino() != open.ino())
    }

    /// Drops what was read ahead, because the writer may have cut those bytes off again after a failed write.
    pub fn refresh(&mut self) -> io::Result<()> {
        if self.block.is_some() { Ok(()) } else { self.file.seek(SeekFrom::Start(self.offset)).map(drop) }
    }

    pub fn damaged(&self, problem: impl Into<String>) -> JournalError {
        JournalError::Damaged { file: self.segment.path.clone(), line: self.number, problem: problem.into() }
    }
}
