//! The journal's files. Each is named after its first event.

use std::{
    fs::{self, File},
    io::{self, BufRead, BufReader, Seek, SeekFrom},
    os::unix::fs::MetadataExt,
    path::{Path, PathBuf},
};

use super::{
    Event, FORMAT, JournalError,
    chain::{ChainLink, Head},
};

#[derive(Clone, Debug, PartialEq, Eq)]
pub struct Segment {
    pub first: u64,
    /// Whether retention has left only the retained events.
    pub thinned: bool,
    pub path: PathBuf,
}

impl Segment {
    pub fn new(dir: &Path, first: u64, thinned: bool) -> Self {
        Self { first, thinned, path: dir.join(format!("{first:020}{}.jsonl", if thinned { ".kept" } else { "" })) }
    }

    /// Lists the segments in `dir`, oldest first.
    pub fn list(dir: &Path) -> io::Result<Vec<Self>> {
        let mut segments = Vec::new();
        for entry in fs::read_dir(dir)? {
            let name = entry?.file_name();
            let Some(stem) = name.to_str().and_then(|name| name.strip_suffix(".jsonl")) else { continue };
            let digits = stem.strip_suffix(".kept").unwrap_or(stem);
            if let (20, Ok(first)) = (digits.len(), digits.parse()) {
                segments.push(Self::new(dir, first, digits != stem));
            }
        }
        segments.sort_by_key(|segment| (segment.first, segment.thinned));
        // A crash while thinning can leave a segment both whole and thinned. The whole one is used.
        segments.dedup_by_key(|segment| segment.first);
        Ok(segments)
    }

    pub fn open(&self) -> io::Result<SegmentReader> {
        let file = BufReader::with_capacity(64 * 1024, File::open(&self.path)?);
        Ok(SegmentReader { segment: self.clone(), file, line: Vec::new(), number: 0, offset: 0, head: None })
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
    /// The line last read. At the end of the file it holds whatever followed the last line feed.
    pub line: Vec<u8>,
    number: u64,
    /// Where the next line starts.
    pub offset: u64,
    pub head: Option<Head>,
}

impl SegmentReader {
    pub fn next(&mut self) -> Result<Option<ChainLink>, JournalError> {
        self.line.clear();
        self.file.read_until(b'\n', &mut self.line)?;
        self.number += 1;
        if !self.line.ends_with(b"\n") {
            return Ok(None);
        }
        self.offset += self.line.len() as u64;
        if self.head.is_none() {
            self.check_format()?;
        }
        let link = ChainLink::parse(&self.line).map_err(|problem| self.damaged(problem))?;
        let head = self.head.unwrap_or(Head { sequence: self.segment.first.saturating_sub(1), ..Head::before(&link) });
        let thinned = self.segment.thinned && self.head.is_some();
        self.head = Some(head.follow(&link, thinned).map_err(|problem| self.damaged(problem))?);
        Ok(Some(link))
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
        let files = self.segment.path.metadata().ok().zip(self.file.get_ref().metadata().ok());
        files.is_some_and(|(named, open)| named.ino() != open.ino())
    }

    /// Drops what was read ahead, because the writer may have cut those bytes off again after a failed write.
    pub fn refresh(&mut self) -> io::Result<()> {
        self.file.seek(SeekFrom::Start(self.offset)).map(drop)
    }

    pub fn damaged(&self, problem: impl Into<String>) -> JournalError {
        JournalError::Damaged { file: self.segment.path.clone(), line: self.number, problem: problem.into() }
    }
}
